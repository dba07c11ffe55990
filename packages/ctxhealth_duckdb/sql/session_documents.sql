SELECT * FROM internal.documents
WHERE id IN (SELECT unnest([tools_id, params_id]) FROM internal.steps WHERE session_id = $session)
