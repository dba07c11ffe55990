-- SQLite, beside the spooled events.

-- name: make_numbers
-- Each session's next step number as far as this machine knows, and the end of those that it took during an outage.
CREATE TABLE IF NOT EXISTS numbers (owner TEXT PRIMARY KEY, next_step INTEGER, unconfirmed INTEGER) WITHOUT ROWID;

-- name: numbers
SELECT next_step, unconfirmed FROM numbers WHERE owner = ?;

-- name: set_numbers
REPLACE INTO numbers VALUES (?, ?, ?);
