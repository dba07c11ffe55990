-- SQLite. Each statement follows a line that names it. Lists are passed as JSON arrays.

-- name: missing_pieces
SELECT json_group_array(wanted.value) FROM json_each(:keys) AS wanted
WHERE NOT EXISTS (SELECT * FROM pieces WHERE thread = :thread AND key = wanted.value);

-- name: add_piece
INSERT INTO pieces VALUES (?, ?, ?, ?, ?);

-- name: pieces
SELECT key, kind, children, data FROM pieces WHERE thread = ? AND key IN (SELECT value FROM json_each(?));

-- name: add_checkpoint
REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_write
INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (thread, namespace, id, task, position)
DO UPDATE SET path = excluded.path, channel = excluded.channel, key = excluded.key WHERE excluded.position < 0;

-- name: entries
-- The conditions are filled in, since SQLite uses no index for one that may be switched off by a parameter.
SELECT * FROM checkpoints WHERE hidden <= :hidden {conditions} ORDER BY id DESC LIMIT :limit;

-- name: channels
SELECT channels FROM checkpoints WHERE thread = ? AND namespace = ? AND id = ?;

-- name: writes
SELECT path, task, position, channel, key FROM writes WHERE thread = ? AND namespace = ? AND id = ?
ORDER BY path, task, position;

-- name: threads_of
SELECT DISTINCT thread FROM checkpoints WHERE run IN (SELECT value FROM json_each(?));

-- name: holding
SELECT wanted.value FROM json_each(?) AS wanted
WHERE EXISTS (SELECT * FROM checkpoints WHERE thread = wanted.value)
    OR EXISTS (SELECT * FROM pieces WHERE thread = wanted.value);

-- name: hide
UPDATE checkpoints SET hidden = 1 WHERE thread = ? AND namespace = ? AND id = ?;

-- name: erase
DELETE FROM checkpoints WHERE thread = ? AND namespace = ? AND id = ?;
DELETE FROM writes WHERE thread = ? AND namespace = ? AND id = ?;

-- name: sweep
WITH RECURSIVE used (key) AS (
    SELECT key FROM writes WHERE thread = :thread
    UNION
    SELECT channel.value FROM checkpoints CROSS JOIN json_each(channels) AS channel WHERE thread = :thread
    UNION
    SELECT child.value FROM used CROSS JOIN pieces CROSS JOIN json_each(children) AS child
    WHERE thread = :thread AND pieces.key = used.key
)
DELETE FROM pieces WHERE thread = :thread AND key NOT IN used;

-- name: remove_thread
DELETE FROM checkpoints WHERE thread = ?;
DELETE FROM writes WHERE thread = ?;
DELETE FROM pieces WHERE thread = ?;

-- name: copy_thread
INSERT OR IGNORE INTO pieces SELECT :target, key, kind, children, data FROM pieces WHERE thread = :thread;
INSERT OR IGNORE INTO writes
SELECT :target, namespace, id, task, position, path, channel, key FROM writes WHERE thread = :thread;
INSERT OR IGNORE INTO checkpoints
SELECT :target, namespace, id, parent, run, hidden, channels, kind, data FROM checkpoints WHERE thread = :thread;
