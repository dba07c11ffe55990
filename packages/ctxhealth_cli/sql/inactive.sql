-- The sessions with no step, tool call or handover entry since the parameter, and whether they have a time at all.
SELECT session_id, max(moment) IS NOT NULL
FROM (
    SELECT session_id, ended_at AS moment FROM sessions
    UNION ALL
    SELECT session_id, started_at FROM internal.results
    UNION ALL
    SELECT session_id, (value ->> 'saved_at')::TIMESTAMPTZ FROM handover_entries
)
GROUP BY session_id
HAVING coalesce(max(moment) < ?::TIMESTAMPTZ, true)
ORDER BY session_id
