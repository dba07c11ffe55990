-- DuckDB. These last for one query, over temp.shelves, so that the history file never holds what may be deleted.

CREATE TEMP VIEW notes AS
SELECT
    substr(shelf, length('notes/') + 1) AS memory,
    key,
    value ->> 'content' AS content,
    (value -> 'tags')::VARCHAR[] AS tags,
    value -> 'metadata' AS metadata,
    (value ->> 'created_at')::TIMESTAMPTZ AS created_at,
    (value ->> 'updated_at')::TIMESTAMPTZ AS updated_at
FROM temp.shelves
WHERE starts_with(shelf, 'notes/')
ORDER BY shelf, key;
