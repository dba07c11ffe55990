WITH span AS (
    -- The finest unit that gives no more than about a hundred bars.
    SELECT first, last, CASE
        WHEN seconds < 2 * 3600 THEN 'minute'
        WHEN seconds < 4 * 86400 THEN 'hour'
        WHEN seconds < 120 * 86400 THEN 'day'
        WHEN seconds < 800 * 86400 THEN 'week'
        WHEN seconds < 4000 * 86400 THEN 'month'
        ELSE 'year'
    END AS unit
    FROM (
        SELECT timezone('UTC', min(started_at)) AS first, timezone('UTC', max(started_at)) AS last,
            epoch(max(started_at)) - epoch(min(started_at)) AS seconds
        FROM steps
    )
),
spent AS (
    SELECT date_trunc(unit, timezone('UTC', started_at)) AS start, sum(cost_usd) AS cost_usd,
        sum(coalesce(input_tokens, estimated_input_tokens)) AS tokens, count(*) AS steps
    FROM steps, span GROUP BY ALL
),
periods AS (
    SELECT unnest(generate_series(date_trunc(unit, first), last, ('1 ' || unit)::INTERVAL)) AS start FROM span
),
episodes AS (
    FROM findings
    QUALIFY row_number() OVER (
        PARTITION BY session_id, episode ORDER BY severity = 'critical' DESC, severity = 'warning' DESC, step
    ) = 1
),
urgent AS (
    FROM episodes WHERE severity != 'info'
    QUALIFY row_number() OVER (
        PARTITION BY session_id ORDER BY cleared_at_step IS NULL DESC, severity = 'critical' DESC, step
    ) = 1
),
worst AS (
    SELECT session_id, health_score, steps, cost_usd, framework, model, failed_steps, error IS NOT NULL AS failed,
        kind, severity, step, summary, advice,
        row_number() OVER (ORDER BY health_score, error IS NULL, failed_steps DESC, ended_at DESC, session_id) AS rank
    FROM sessions LEFT JOIN urgent USING (session_id)
    QUALIFY rank <= $worst
),
kinds AS (
    SELECT kind, count(*) AS episodes, count(DISTINCT session_id) AS sessions,
        count(*) FILTER (severity = 'critical') AS critical,
        count(*) FILTER (severity = 'warning') AS warning,
        count(*) FILTER (severity = 'info') AS info
    FROM episodes GROUP BY kind
),
bars AS (
    SELECT start, cost_usd, coalesce(tokens, 0) AS tokens, coalesce(steps, 0) AS steps
    FROM periods LEFT JOIN spent USING (start)
)
SELECT
    count(*) AS sessions,
    count(*) FILTER (health_score < 100) AS unhealthy,
    count(*) FILTER (error IS NOT NULL) AS failed,
    count(health_score) AS judged,
    coalesce(sum(steps), 0) AS steps,
    coalesce(sum(tool_calls), 0) AS tool_calls,
    sum(input_tokens) AS input_tokens,
    (SELECT sum(coalesce(input_tokens, estimated_input_tokens)) FROM steps) AS tokens,
    (SELECT count(estimated_input_tokens) FROM steps WHERE input_tokens IS NULL) AS estimated_steps,
    sum(cached_tokens) AS cached_tokens,
    sum(cost_usd) AS cost_usd,
    coalesce(sum(unpriced_steps), 0) AS unpriced_steps,
    (SELECT unit FROM span) AS unit,
    (SELECT coalesce(list(worst ORDER BY rank), []) FROM worst) AS worst,
    (SELECT coalesce(list(kinds ORDER BY critical DESC, warning DESC, info DESC, kind), []) FROM kinds) AS kinds,
    (SELECT coalesce(list(bars ORDER BY start), []) FROM bars) AS bars
FROM sessions
