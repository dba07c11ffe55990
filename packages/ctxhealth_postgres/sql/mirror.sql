-- name: snapshot
-- Transaction ids go back only if the server has: to a backup, or to a replica that was behind.
SELECT pg_current_snapshot()::text, pg_snapshot_xmax(pg_current_snapshot()) < pg_snapshot_xmax(%s::text::pg_snapshot);

-- name: open_news
-- What an earlier snapshot did not see. Unlike a serial number, this misses no transaction that committed late.
-- A row with an id that this server has not reached came from another's dump, and the first copy took it.
-- A mirror that has just erased sessions may have dropped older contents that the new events use.
DECLARE news NO SCROLL CURSOR FOR
WITH unseen AS NOT MATERIALIZED (
    SELECT * FROM events
    WHERE xid >= pg_snapshot_xmin(%(seen)s::text::pg_snapshot)
        AND NOT pg_visible_in_snapshot(xid, %(seen)s::text::pg_snapshot)
        AND (%(first)s OR xid < pg_snapshot_xmax(pg_current_snapshot()))
)
SELECT target, fields FROM unseen
UNION ALL
SELECT target, fields FROM events
WHERE %(erased)s AND owner IN (SELECT unnest(uses) FROM unseen WHERE target NOT IN ('parents', 'threads'));

-- name: fetch_news
FETCH 2000 FROM news;

-- name: close_news
CLOSE news;

-- name: count_packs
SELECT count(*) FROM events WHERE target = 'packs';
