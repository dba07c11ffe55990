-- name: begin
-- The second limit frees the locks of a client that has vanished. A commit that is reported must be on disk.
BEGIN {mode};
SET LOCAL search_path = ctxhealth;
SET LOCAL statement_timeout = {milliseconds};
SET LOCAL idle_in_transaction_session_timeout = '2min';
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: state
-- A table that is restored from a dump has another oid.
SELECT format, id || '/' || tableoid, mark FROM ctxhealth.state;

-- name: take_turn
SELECT pg_advisory_xact_lock(hashtext(%s), turn) FROM unnest(%b::integer[]) AS turn;

-- name: take_turn_to_migrate
SELECT true FROM pg_advisory_xact_lock(hashtextextended('ctxhealth', 0));

-- name: made
-- Read from the catalogues, as a look-up by name may be answered from before the wait.
SELECT
    EXISTS (SELECT FROM pg_namespace WHERE nspname = 'ctxhealth'),
    EXISTS (SELECT FROM pg_tables WHERE schemaname = 'ctxhealth' AND tablename = 'state');

-- name: set_format
UPDATE state SET format = %s;

-- name: status
SELECT
    current_setting('server_version'),
    has_table_privilege('ctxhealth.events', 'INSERT') AND NOT pg_is_in_recovery(),
    (SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
     WHERE relnamespace = 'ctxhealth'::regnamespace AND relkind = 'r'),
    count(DISTINCT owner),
    count(*)
FROM events WHERE target = 'steps';
