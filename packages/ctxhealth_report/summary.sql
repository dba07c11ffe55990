WITH covered AS (
    FROM sessions WHERE len($ids::VARCHAR[]) = 0 OR session_id IN (SELECT unnest($ids::VARCHAR[]))
),
worst AS (
    FROM covered WHERE health_score IS NOT NULL ORDER BY health_score, ended_at DESC, session_id LIMIT $worst
)
SELECT
    count(*) AS sessions,
    coalesce(sum(steps), 0) AS steps,
    coalesce(sum(tool_calls), 0) AS tool_calls,
    sum(input_tokens) AS input_tokens,
    sum(cached_tokens) AS cached_tokens,
    sum(output_tokens) AS output_tokens,
    sum(cost_usd) AS cost_usd,
    coalesce(sum(unpriced_steps), 0) AS unpriced_steps,
    coalesce(sum(failed_steps), 0) AS failed_steps,
    coalesce(sum(warnings), 0) AS warnings,
    coalesce(sum(criticals), 0) AS criticals,
    (SELECT list(row(session_id, health_score) ORDER BY health_score, ended_at DESC) FROM worst) AS health_scores,
    (
        SELECT list(struct_pack(
            session_id, step, kind, severity, message_index, agent, summary, advice, episode, since_step, cleared_at_step,
            evidence := coalesce(evidence, '')
        ) ORDER BY session_id, step, found_at)
        FROM findings SEMI JOIN worst USING (session_id)
    ) AS findings
FROM covered
