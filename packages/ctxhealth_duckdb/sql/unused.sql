-- The ids of the contents, documents and packs that only the sessions in temp.gone refer to.
CREATE OR REPLACE TEMP TABLE unused AS
SELECT id
FROM (
    SELECT session_id, unnest(list_concat(added_ids, [reply_id, tools_id, params_id])) AS id FROM internal.steps
    UNION ALL
    SELECT session_id, unnest(list_concat(before_ids, after_ids)) FROM internal.interventions
    UNION ALL
    SELECT session_id, content_id FROM internal.results
    UNION ALL
    SELECT session_id, pack_id FROM internal.pack_steps
)
WHERE id IS NOT NULL
GROUP BY id
HAVING bool_and(session_id IN (FROM temp.gone))
