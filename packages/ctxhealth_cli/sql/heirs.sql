-- The other sessions that descend, by handover, from those in the parameter, which is a JSON list.
WITH gone AS (SELECT unnest(from_json(?, '["VARCHAR"]')))
SELECT DISTINCT session_id
FROM (SELECT session_id, unnest((value -> '$.origin.ancestors')::VARCHAR[]) AS ancestor FROM handover_entries)
WHERE ancestor IN (FROM gone) AND session_id NOT IN (FROM gone)
ORDER BY session_id
