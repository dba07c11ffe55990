-- The parameter is one JSON event to a line. A scratch file would leave recorded text outside the store after a kill.
-- A value of the wrong type becomes NULL, where an error would block every later event for good.
INSERT INTO {table}
SELECT DISTINCT ON (id) *
FROM (
    SELECT unnest(from_json(line, '{columns}'))
    FROM (SELECT unnest(string_split(?, chr(10))) AS line)
    WHERE json_valid(line)
)
ANTI JOIN {table} USING (id)
WHERE id IS NOT NULL
{order}
