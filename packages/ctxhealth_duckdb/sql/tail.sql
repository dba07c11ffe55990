-- SQLite. Events wait here until they are folded into DuckDB.
CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, target TEXT NOT NULL, fields TEXT NOT NULL);

-- Each session's next free step number, and what its steps have used.
CREATE TABLE IF NOT EXISTS heads (
    session_id TEXT PRIMARY KEY,
    next_step INTEGER NOT NULL DEFAULT 0,
    tokens INTEGER NOT NULL DEFAULT 0,
    cost_usd REAL NOT NULL DEFAULT 0
) WITHOUT ROWID;

-- One row. `generation` changes when earlier events are lost. `folded` says that there should be a DuckDB file, and
-- `numbered` that `heads` covers the steps in it.
CREATE TABLE IF NOT EXISTS state (generation INTEGER NOT NULL, folded INTEGER NOT NULL, numbered INTEGER NOT NULL);
INSERT INTO state SELECT random(), 0, 0 WHERE NOT EXISTS (SELECT * FROM state);

-- Tells the processes that are recording which sessions were forgotten, by a hash of the id.
CREATE TABLE IF NOT EXISTS tombstones (mark INTEGER NOT NULL, tombstone TEXT NOT NULL, PRIMARY KEY (mark, tombstone))
WITHOUT ROWID;
