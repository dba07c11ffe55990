SELECT * FROM internal.contents
WHERE id IN (
    SELECT unnest(list_append(added_ids, reply_id)) FROM internal.steps WHERE session_id = $session
    UNION ALL
    SELECT unnest(before_ids || after_ids) FROM internal.interventions WHERE session_id = $session
    UNION ALL
    SELECT content_id FROM internal.results WHERE session_id = $session
)
