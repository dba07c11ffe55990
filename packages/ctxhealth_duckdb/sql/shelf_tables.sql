-- SQLite, format 1. A released format is never edited. `value` is JSON.
CREATE TABLE IF NOT EXISTS shelves (shelf TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (shelf, key));
