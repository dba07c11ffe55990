-- A replay holds a copy of its parent's messages, so it goes when its parent does.
WITH RECURSIVE family (session_id) AS (
    {asked}
    UNION
    SELECT replay.session_id FROM internal.parents replay JOIN family ON replay.parent_id = family.session_id
)
SELECT session_id FROM family WHERE session_id IN ({recorded})
