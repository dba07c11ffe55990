-- name: shelved
SELECT value FROM shelves WHERE slot = %s;

-- name: shelf
SELECT key, value FROM shelves WHERE shelf = %s;

-- name: shelves_under
SELECT shelf, key, value FROM shelves WHERE starts_with(shelf, %s);

-- name: shelve
INSERT INTO shelves VALUES (%s, %s, %s, %s) ON CONFLICT (slot) DO UPDATE SET value = excluded.value;

-- name: unshelve
DELETE FROM shelves WHERE slot = %s;

-- name: shelves_held
SELECT DISTINCT shelf FROM shelves WHERE shelf = ANY(%b);

-- name: erase_shelves
DELETE FROM shelves WHERE shelf = ANY(%b);
