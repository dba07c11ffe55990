-- SQLite. Events wait here until they are folded into DuckDB.
CREATE TABLE IF NOT EXISTS events (seq INTEGER PRIMARY KEY, target TEXT NOT NULL, fields TEXT NOT NULL);

-- Each session's next free step number.
CREATE TABLE IF NOT EXISTS heads (session_id TEXT PRIMARY KEY, next_step INTEGER NOT NULL) WITHOUT ROWID;
