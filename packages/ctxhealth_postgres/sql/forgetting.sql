-- name: exclude_writers
LOCK TABLE events, heads IN EXCLUSIVE MODE;

-- name: replays
SELECT fields FROM events WHERE target = 'parents' AND uses[1] = ANY(%b);

-- name: recorded
SELECT wanted FROM unnest(%b::text[]) AS wanted WHERE EXISTS (SELECT FROM events WHERE owner = wanted);

-- name: own_threads
-- Those in which no other session ran, and after which none is named.
SELECT fields FROM events AS own
WHERE target = 'threads' AND owner = ANY(%(owners)b)
    AND NOT EXISTS (SELECT FROM events WHERE target = 'threads' AND uses = own.uses AND owner <> ALL(%(owners)b))
    AND NOT EXISTS (SELECT FROM events WHERE target = 'steps' AND owner = own.uses[1] AND owner <> ALL(%(owners)b));

-- name: erase_events
-- All parts of a statement see the table as it was before.
WITH erased AS (DELETE FROM events WHERE owner = ANY(%(owners)b) RETURNING target, uses),
unused AS (
    SELECT unnest(uses) FROM erased WHERE target NOT IN ('parents', 'threads')
    EXCEPT
    SELECT unnest(uses) FROM events WHERE owner <> ALL(%(owners)b)
)
DELETE FROM events WHERE owner IN (SELECT * FROM unused);

-- name: bury
WITH erased AS (DELETE FROM heads WHERE owner = ANY(%(owners)b)),
marked AS (
    UPDATE state SET mark = greatest(mark + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) RETURNING mark
)
INSERT INTO tombstones SELECT unnest(%(owners)b::text[]), mark FROM marked
ON CONFLICT (owner) DO UPDATE SET mark = excluded.mark;
