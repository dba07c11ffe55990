-- SQLite, format 1. It covers the spelling of the pieces too. A released format is never edited.

-- A piece is here only if all of its children are. `children` is a JSON array of keys.
CREATE TABLE IF NOT EXISTS pieces (
    thread TEXT NOT NULL,
    key TEXT NOT NULL,
    kind TEXT NOT NULL,
    children TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (thread, key)
);

-- `channels` is a JSON object that gives the key of each channel's value.
CREATE TABLE IF NOT EXISTS checkpoints (
    thread TEXT NOT NULL,
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    parent TEXT,
    run TEXT,
    hidden INTEGER NOT NULL,
    channels TEXT NOT NULL,
    kind TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (thread, namespace, id)
);
CREATE INDEX IF NOT EXISTS checkpoints_by_run ON checkpoints (run) WHERE run IS NOT NULL;

CREATE TABLE IF NOT EXISTS writes (
    thread TEXT NOT NULL,
    namespace TEXT NOT NULL,
    id TEXT NOT NULL,
    task TEXT NOT NULL,
    position INTEGER NOT NULL,
    path TEXT NOT NULL,
    channel TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (thread, namespace, id, task, position)
) WITHOUT ROWID;
