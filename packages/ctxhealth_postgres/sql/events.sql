-- Writers lock rows in the order of their keys, and events before heads, so that they cannot deadlock.

-- name: reserve
WITH wanted AS (SELECT * FROM unnest(%b::text[], %b::bigint[], %b::bigint[]) AS each (owner, start, length))
INSERT INTO heads (owner, next_step) SELECT owner, start + length FROM wanted ORDER BY owner
ON CONFLICT (owner) DO UPDATE SET
    next_step = greatest(excluded.next_step, heads.next_step + (SELECT length FROM wanted WHERE owner = heads.owner))
RETURNING owner, next_step;

-- name: add_events
INSERT INTO events
SELECT target, id, owner, string_to_array(uses, ' '), fields
FROM unnest(%b::text[], %b::text[], %b::text[], %b::text[], %b::text[]) AS each (target, id, owner, uses, fields)
ON CONFLICT DO NOTHING
RETURNING target, id;

-- name: add_spend
INSERT INTO heads
SELECT owner, max(step) + 1, sum(tokens), sum(cost_usd)
FROM unnest(%b::text[], %b::bigint[], %b::float8[], %b::float8[]) AS each (owner, step, tokens, cost_usd)
GROUP BY owner ORDER BY owner
ON CONFLICT (owner) DO UPDATE SET
    next_step = greatest(heads.next_step, excluded.next_step),
    tokens = heads.tokens + excluded.tokens,
    cost_usd = heads.cost_usd + excluded.cost_usd;

-- name: spent
SELECT next_step, tokens, cost_usd FROM heads WHERE owner = %s;

-- name: session
SELECT target, fields FROM events
WHERE owner = ANY(ARRAY(
    SELECT %(owner)s::text
    UNION
    SELECT unnest(uses) FROM events WHERE owner = %(owner)s AND target IN ('steps', 'interventions', 'results')
));

-- name: exclude_forgetting
LOCK TABLE events IN ROW EXCLUSIVE MODE;

-- name: tombstones
SELECT owner, mark FROM tombstones WHERE mark > %s;
