-- Supabase's API serves these roles, and a project's default privileges may have given them the schema.
DO $$
DECLARE name text;
BEGIN
    REVOKE ALL ON SCHEMA ctxhealth FROM PUBLIC;
    FOR name IN SELECT rolname FROM pg_roles WHERE rolname IN ('anon', 'authenticated', 'service_role') LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA ctxhealth FROM %I', name);
    END LOOP;
END $$;

-- One row. `mark` is when sessions were last forgotten, in microseconds since 1970.
CREATE TABLE state (format integer NOT NULL, id uuid PRIMARY KEY, mark bigint NOT NULL);
INSERT INTO state VALUES (0, gen_random_uuid(), 0);

-- A row of the DuckDB table `target`. `fields` is JSON, as text because jsonb refuses a NUL.
-- `owner` is a hash of its session's id; for what sessions share, it is the id of that content, document or pack.
-- `uses` are the owners that it refers to, and `xid` tells a mirror whether it has the row.
CREATE TABLE events (
    target text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    owner text COLLATE "C" NOT NULL,
    uses text[] COLLATE "C" NOT NULL,
    fields text NOT NULL,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (target, id)
);
CREATE INDEX ON events (xid);
CREATE INDEX ON events (owner);

-- Each session's next free step number, and what its steps have used.
CREATE TABLE heads (
    owner text COLLATE "C" PRIMARY KEY,
    next_step bigint NOT NULL,
    tokens float8 NOT NULL DEFAULT 0,
    cost_usd float8 NOT NULL DEFAULT 0
);

-- When each session was last forgotten. Writers, spools and mirrors learn of it here.
CREATE TABLE tombstones (owner text COLLATE "C" PRIMARY KEY, mark bigint NOT NULL);
CREATE INDEX ON tombstones (mark);

-- `slot` is a hash of the shelf and the key, which may be too long for an ordinary index. `value` is JSON.
CREATE TABLE shelves (slot text COLLATE "C" PRIMARY KEY, shelf text NOT NULL, key text NOT NULL, value text NOT NULL);
CREATE INDEX ON shelves USING hash (shelf);

-- A piece is here only if all of its children are.
CREATE TABLE pieces (
    thread text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    children text[] COLLATE "C" NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (thread, key)
);

-- `keys` are those of the values of the `channels`.
CREATE TABLE checkpoints (
    thread text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    parent text,
    run text,
    hidden boolean NOT NULL,
    channels text[] NOT NULL,
    keys text[] COLLATE "C" NOT NULL,
    kind text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (thread, namespace, id)
);
CREATE INDEX ON checkpoints (run) WHERE run IS NOT NULL;

CREATE TABLE writes (
    thread text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    task text COLLATE "C" NOT NULL,
    position integer NOT NULL,
    path text COLLATE "C" NOT NULL,
    channel text NOT NULL,
    key text COLLATE "C" NOT NULL,
    PRIMARY KEY (thread, namespace, id, task, position)
);

-- The planner's statistics would keep samples of what is forgotten.
ALTER TABLE events ALTER fields SET STATISTICS 0;
ALTER TABLE shelves ALTER value SET STATISTICS 0;
ALTER TABLE pieces ALTER data SET STATISTICS 0;
ALTER TABLE checkpoints ALTER data SET STATISTICS 0;
