-- name: missing_pieces
SELECT wanted FROM unnest(%(keys)b::text[]) AS wanted
WHERE (SELECT true FROM pieces WHERE thread = %(thread)s AND key = wanted) IS NULL;

-- name: add_pieces
INSERT INTO pieces
SELECT %s, key, kind, string_to_array(children, ' '), data
FROM unnest(%b::text[], %b::text[], %b::text[], %b::bytea[]) AS each (key, kind, children, data)
ON CONFLICT DO NOTHING;

-- name: pieces
SELECT key, kind, children, data FROM pieces WHERE thread = %s AND key = ANY(%b);

-- name: add_checkpoint
INSERT INTO checkpoints VALUES (%s, %s, %s, %s, %s, %s, %b::text[], %b::text[], %s, %b)
ON CONFLICT (thread, namespace, id) DO UPDATE SET
    parent = excluded.parent, run = excluded.run, hidden = excluded.hidden, channels = excluded.channels,
    keys = excluded.keys, kind = excluded.kind, data = excluded.data;

-- name: add_writes
INSERT INTO writes
SELECT %s, %s, %s, * FROM unnest(%b::text[], %b::integer[], %b::text[], %b::text[], %b::text[])
ON CONFLICT (thread, namespace, id, task, position)
DO UPDATE SET path = excluded.path, channel = excluded.channel, key = excluded.key WHERE excluded.position < 0;

-- name: entries
-- It is planned with its parameters known, so a condition that is switched off costs nothing.
SELECT * FROM checkpoints
WHERE hidden <= %(hidden)s
    AND (%(thread)s::text IS NULL OR thread = %(thread)s)
    AND (%(namespace)s::text IS NULL OR namespace = %(namespace)s)
    AND (%(id)s::text IS NULL OR id <= %(id)s)
ORDER BY id DESC LIMIT %(limit)s;

-- name: channels
SELECT thread, namespace, id, channels, keys
FROM unnest(%b::text[], %b::text[], %b::text[]) AS wanted (thread, namespace, id)
JOIN checkpoints USING (thread, namespace, id);

-- name: writes
SELECT thread, namespace, id, path, task, position, channel, key
FROM unnest(%b::text[], %b::text[], %b::text[]) AS wanted (thread, namespace, id)
JOIN writes USING (thread, namespace, id)
ORDER BY path, task, position;

-- name: threads_of
SELECT DISTINCT thread FROM checkpoints WHERE run = ANY(%b);

-- name: hide
UPDATE checkpoints SET hidden = true
WHERE (thread, namespace, id) IN (SELECT * FROM unnest(%b::text[], %b::text[], %b::text[]));

-- name: erase
WITH wanted AS (SELECT * FROM unnest(%b::text[], %b::text[], %b::text[])),
erased AS (DELETE FROM writes WHERE (thread, namespace, id) IN (SELECT * FROM wanted))
DELETE FROM checkpoints WHERE (thread, namespace, id) IN (SELECT * FROM wanted);

-- name: sweep
WITH RECURSIVE used (key) AS (
    SELECT key FROM writes WHERE thread = %(thread)s
    UNION
    SELECT unnest(keys) FROM checkpoints WHERE thread = %(thread)s
    UNION
    SELECT unnest(children) FROM used JOIN pieces USING (key) WHERE thread = %(thread)s
)
DELETE FROM pieces WHERE thread = %(thread)s
    AND key IN (SELECT key FROM pieces WHERE thread = %(thread)s EXCEPT SELECT key FROM used);

-- name: threads_held
SELECT wanted FROM unnest(%b::text[]) AS wanted
WHERE EXISTS (SELECT FROM checkpoints WHERE thread = wanted) OR EXISTS (SELECT FROM pieces WHERE thread = wanted);

-- name: remove_threads
WITH no_writes AS (DELETE FROM writes WHERE thread = ANY(%(threads)b)),
no_pieces AS (DELETE FROM pieces WHERE thread = ANY(%(threads)b))
DELETE FROM checkpoints WHERE thread = ANY(%(threads)b);

-- name: copy_thread
WITH new_pieces AS (
    INSERT INTO pieces SELECT %(target)s, key, kind, children, data FROM pieces WHERE thread = %(thread)s
    ON CONFLICT DO NOTHING
), new_writes AS (
    INSERT INTO writes
    SELECT %(target)s, namespace, id, task, position, path, channel, key FROM writes WHERE thread = %(thread)s
    ON CONFLICT DO NOTHING
)
INSERT INTO checkpoints
SELECT %(target)s, namespace, id, parent, run, hidden, channels, keys, kind, data FROM checkpoints
WHERE thread = %(thread)s
ON CONFLICT DO NOTHING;
