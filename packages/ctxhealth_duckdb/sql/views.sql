-- The public views. They are made anew after every migration, so a change here needs a migration, even an empty one.

CREATE OR REPLACE VIEW steps AS
SELECT
    s.session_id, s.step, s.framework, s.agent, s.model, s.started_at, s.duration_ms,
    s.input_tokens, s.cached_tokens, s.cache_write_tokens, s.output_tokens, s.estimated_input_tokens, s.saved_tokens,
    s.cost_usd, s.context_window, s.error, s.message_count, s.partial, s.from_state, s.capture
FROM internal.steps s;

CREATE OR REPLACE VIEW messages AS
WITH entered AS (
    SELECT
        session_id, step, agent, capture,
        unnest(added_at) AS message_index, unnest(added_ids) AS id, false AS is_reply
    FROM internal.steps
    UNION ALL
    SELECT session_id, step, agent, capture, message_count, reply_id, true
    FROM internal.steps
    WHERE reply_id IS NOT NULL
)
SELECT
    e.session_id, e.step, e.message_index, c.role, c.name, e.agent, e.is_reply,
    CASE WHEN e.capture != 'metadata' THEN coalesce(array_to_string(list_concat(
        json_extract_string(c.body, '$.parts[*].content[*].text'), json_extract_string(c.body, '$.parts[*].text')
    ), chr(10)), '') END AS content,
    c.tokens AS estimated_tokens,
    CASE WHEN e.capture != 'metadata' THEN json_extract(c.body, '$.parts') END AS parts
FROM entered e
JOIN internal.contents c USING (id)
ORDER BY e.session_id, e.step, e.message_index;

-- A tool may run in another process than the step that asked for it, as after a pause for approval.
CREATE OR REPLACE VIEW internal.resumed_calls AS
SELECT ran.id, arg_max(asked.id, asked.step) AS asked_as
FROM internal.calls ran
JOIN internal.calls asked USING (session_id, call_id, tool)
WHERE ran.position IS NULL AND asked.position IS NOT NULL AND asked.step <= ran.step
GROUP BY ran.id;

CREATE OR REPLACE VIEW tool_calls AS
WITH outcomes AS (
    SELECT
        coalesce(r.asked_as, call) AS call,
        first(content_id ORDER BY sent DESC, started_at DESC) AS content_id,
        first(part ORDER BY sent DESC, started_at DESC) AS part,
        first(failed ORDER BY sent, started_at DESC) OR bool_or(failed AND sent) AS failed,
        first(error ORDER BY sent, started_at DESC) AS error,
        min(started_at) AS started_at,
        sum(duration_ms) AS duration_ms
    FROM internal.results
    LEFT JOIN internal.resumed_calls r ON r.id = call
    GROUP BY 1
)
SELECT
    k.session_id, k.step, k.position, k.call_id, k.tool, k.agent, k.arguments,
    CASE WHEN k.arguments IS NOT NULL AND c.id IS NOT NULL THEN coalesce(array_to_string(
        json_extract_string(json_extract(c.body, '/parts/' || o.part), '$.content[*].text'), chr(10)
    ), '') END AS result,
    o.failed, o.error, o.started_at, o.duration_ms
FROM internal.calls k
ANTI JOIN internal.resumed_calls USING (id)
LEFT JOIN outcomes o ON o.call = k.id
LEFT JOIN internal.contents c ON c.id = o.content_id
ORDER BY k.session_id, k.step, k.position, o.started_at;

CREATE OR REPLACE VIEW findings AS
SELECT
    f.session_id, f.step, f.kind, f.severity, f.message_index, f.agent, f.summary, f.evidence, f.advice,
    f.episode, f.since_step, c.step AS cleared_at_step, f.found_at
FROM internal.findings f
LEFT JOIN (SELECT session_id, episode, min(step) AS step FROM internal.clearings GROUP BY ALL) c
    USING (session_id, episode);

CREATE OR REPLACE VIEW interventions AS
WITH listed AS (
    SELECT id AS act, true AS went, unnest(before_ids) AS id, generate_subscripts(before_ids, 1) AS n
    FROM internal.interventions
    UNION ALL
    SELECT id, false, unnest(after_ids), generate_subscripts(after_ids, 1)
    FROM internal.interventions
),
sides AS (
    SELECT
        act,
        list(json_extract(body, '$.parts') ORDER BY n) FILTER (went) AS before,
        list(json_extract(body, '$.parts') ORDER BY n) FILTER (NOT went) AS after,
        sum(tokens) FILTER (went) AS tokens_before,
        sum(tokens) FILTER (NOT went) AS tokens_after
    FROM listed
    JOIN internal.contents USING (id)
    GROUP BY act
)
SELECT
    i.session_id, i.step, i.agent, i.action, i.fault, i.episode,
    CASE WHEN i.episode IS NOT NULL THEN i.episode IN (SELECT episode FROM internal.recoveries) END AS recovered,
    i.summary,
    CASE WHEN i.capture != 'metadata' THEN coalesce(s.before, []) END AS before,
    CASE WHEN i.capture != 'metadata' THEN coalesce(s.after, []) END AS after,
    coalesce(s.tokens_before, 0)::BIGINT AS tokens_before,
    coalesce(s.tokens_after, 0)::BIGINT AS tokens_after,
    i.acted_at
FROM internal.interventions i
LEFT JOIN sides s ON s.act = i.id
ORDER BY i.session_id, i.step, i.acted_at;

CREATE OR REPLACE VIEW sessions AS
WITH totals AS (
    SELECT
        session_id,
        min(started_at) AS started_at,
        max(started_at + to_microseconds(coalesce(duration_ms * 1000, 0)::BIGINT)) AS ended_at,
        arg_min(framework, step) AS framework,
        arg_min(agent, step) AS agent,
        arg_max(model, step) AS model,
        count(*) AS steps,
        bool_or(message_count > 0 OR NOT partial) AS observed,
        count(error) AS failed_steps,
        count(*) FILTER (cost_usd IS NULL AND error IS NULL) AS unpriced_steps,
        sum(input_tokens)::BIGINT AS input_tokens,
        sum(cached_tokens)::BIGINT AS cached_tokens,
        sum(output_tokens)::BIGINT AS output_tokens,
        sum(cost_usd) AS cost_usd
    FROM internal.steps
    GROUP BY session_id
),
episodes AS (
    -- The points are those of ctxhealth.sessions.health.
    SELECT
        session_id,
        max(CASE severity WHEN 'critical' THEN 40 WHEN 'warning' THEN 10 ELSE 0 END) AS points,
        count(cleared_at_step) > 0 AS cleared
    FROM findings
    GROUP BY session_id, episode
),
health AS (
    SELECT
        session_id,
        sum(CASE WHEN cleared THEN points // 2 ELSE points END) AS lost,
        count(*) FILTER (points = 10) AS warnings,
        count(*) FILTER (points = 40) AS criticals,
        bool_or(points = 40 AND NOT cleared) AS is_poisoned
    FROM episodes
    GROUP BY session_id
)
SELECT
    session_id, started_at, ended_at, framework, agent, model,
    coalesce(steps, 0) AS steps,
    coalesce(tool_calls, 0) AS tool_calls,
    input_tokens, cached_tokens, output_tokens, cost_usd,
    coalesce(unpriced_steps, 0) AS unpriced_steps,
    coalesce(failed_steps, 0) AS failed_steps,
    CASE WHEN observed OR lost IS NOT NULL THEN greatest(100 - coalesce(lost, 0), 0)::INTEGER END AS health_score,
    coalesce(is_poisoned, false) AS is_poisoned,
    coalesce(warnings, 0) AS warnings,
    coalesce(criticals, 0) AS criticals,
    error,
    coalesce(tags, []) AS tags,
    parent_id, parent_step
FROM totals
FULL JOIN (
    SELECT session_id, count(*) AS tool_calls
    FROM internal.calls ANTI JOIN internal.resumed_calls USING (id)
    GROUP BY ALL
) USING (session_id)
FULL JOIN health USING (session_id)
LEFT JOIN (SELECT session_id, parent_id, step AS parent_step FROM internal.parents) USING (session_id)
LEFT JOIN (SELECT session_id, arg_max(error, failed_at) AS error FROM internal.run_errors GROUP BY ALL)
    USING (session_id)
LEFT JOIN (SELECT session_id, list(tag ORDER BY tag) AS tags FROM internal.tags GROUP BY ALL) USING (session_id);

CREATE OR REPLACE VIEW packs AS
SELECT id AS pack_id, * EXCLUDE (id) FROM internal.packs;

CREATE OR REPLACE VIEW pack_items AS
SELECT * EXCLUDE (id) FROM internal.pack_items ORDER BY pack_id, position NULLS LAST, name;

CREATE OR REPLACE VIEW pack_steps AS
SELECT session_id, step, s.agent, l.pack_id
FROM internal.pack_steps l
JOIN internal.steps s USING (session_id, step)
ORDER BY session_id, step, l.pack_id;
