WITH acts AS (
    FROM interventions WHERE len($ids::VARCHAR[]) = 0 OR session_id IN (SELECT unnest($ids::VARCHAR[]))
),
actions AS (SELECT action, count(*) AS n FROM acts GROUP BY ALL),
faults AS (
    SELECT fault, count(DISTINCT episode) AS n, count(DISTINCT episode) FILTER (recovered) AS recoveries
    FROM acts
    WHERE fault IS NOT NULL
    GROUP BY ALL
)
SELECT
    (SELECT list(row(action, n) ORDER BY action) FROM actions),
    (SELECT list(row(fault, n, recoveries) ORDER BY fault) FROM faults),
    sum(saved_tokens)::BIGINT,
    count(*)
FROM steps
WHERE len($ids::VARCHAR[]) = 0 OR session_id IN (SELECT unnest($ids::VARCHAR[]))
