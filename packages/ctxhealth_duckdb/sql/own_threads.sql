WITH gone AS ({gone})
SELECT thread
FROM (
    SELECT session_id, thread FROM internal.threads
    UNION ALL
    SELECT session_id, session_id FROM internal.steps WHERE session_id IN (SELECT thread FROM internal.threads)
)
GROUP BY thread
HAVING bool_and(session_id IN (FROM gone))
