-- The parameter is one JSON object to a line.
CREATE TEMP TABLE shelves AS
SELECT unnest(from_json(line, '{"shelf": "VARCHAR", "key": "VARCHAR", "value": "JSON"}'))
FROM (SELECT unnest(string_split(?, chr(10))) AS line)
WHERE json_valid(line)
