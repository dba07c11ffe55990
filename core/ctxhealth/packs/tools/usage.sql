-- A row for each list of tools that a model answered to, and one for each tool that was called.
SELECT any_value(d.body) AS offered, NULL AS called, count(*) AS times
FROM internal.steps s
JOIN internal.documents d ON d.id = s.tools_id
WHERE s.error IS NULL
GROUP BY d.id
UNION ALL
SELECT NULL, tool, count(*) FROM tool_calls GROUP BY tool
