CREATE SCHEMA internal;

CREATE TABLE internal.version (version INTEGER);
INSERT INTO internal.version VALUES (0);

-- Each message once, whichever sessions hold it. `body` is its JSON.
CREATE TABLE internal.contents (id VARCHAR, role VARCHAR, name VARCHAR, tokens BIGINT, body VARCHAR);

-- Tool catalogues and call parameters, each once.
CREATE TABLE internal.documents (id VARCHAR, body VARCHAR);

-- A request is `added_ids` at the indexes `added_at`. The other indexes are filled, in order, by the spans in `kept`
-- (start, length, start, length, ...) of the request and reply of the step `base_id`.
CREATE TABLE internal.steps (
    id VARCHAR,
    session_id VARCHAR,
    step BIGINT,
    framework VARCHAR,
    agent VARCHAR,
    model VARCHAR,
    started_at TIMESTAMPTZ,
    duration_ms DOUBLE,
    input_tokens BIGINT,
    cached_tokens BIGINT,
    cache_write_tokens BIGINT,
    output_tokens BIGINT,
    estimated_input_tokens BIGINT,
    cost_usd DOUBLE,
    context_window BIGINT,
    error VARCHAR,
    partial BOOLEAN,
    from_state BOOLEAN,
    delegated BOOLEAN,
    own_rewrite BOOLEAN,
    saved_tokens BIGINT,
    capture VARCHAR,
    message_count INTEGER,
    base_id VARCHAR,
    kept INTEGER[],
    added_at INTEGER[],
    added_ids VARCHAR[],
    reply_id VARCHAR,
    tools_id VARCHAR,
    params_id VARCHAR
);

CREATE TABLE internal.calls (
    id VARCHAR,
    session_id VARCHAR,
    step BIGINT,
    position INTEGER,
    call_id VARCHAR,
    tool VARCHAR,
    arguments VARCHAR,
    agent VARCHAR
);

-- A call may have two: what its tool returned, and what the model was then `sent`.
CREATE TABLE internal.results (
    id VARCHAR,
    session_id VARCHAR,
    call VARCHAR,
    sent BOOLEAN,
    content_id VARCHAR,
    part INTEGER,
    failed BOOLEAN,
    error VARCHAR,
    started_at TIMESTAMPTZ,
    duration_ms DOUBLE
);

CREATE TABLE internal.findings (
    id VARCHAR,
    session_id VARCHAR,
    step BIGINT,
    since_step BIGINT,
    kind VARCHAR,
    severity VARCHAR,
    message_index INTEGER,
    agent VARCHAR,
    summary VARCHAR,
    evidence VARCHAR,
    advice VARCHAR,
    episode VARCHAR,
    found_at TIMESTAMPTZ
);

CREATE TABLE internal.clearings (id VARCHAR, session_id VARCHAR, episode VARCHAR, step BIGINT);

-- `step` is the call that was changed, or for a halt, the one that was not made.
CREATE TABLE internal.interventions (
    id VARCHAR,
    session_id VARCHAR,
    step BIGINT,
    agent VARCHAR,
    action VARCHAR,
    fault VARCHAR,
    episode VARCHAR,
    summary VARCHAR,
    before_ids VARCHAR[],
    after_ids VARCHAR[],
    capture VARCHAR,
    acted_at TIMESTAMPTZ
);

CREATE TABLE internal.recoveries (id VARCHAR, session_id VARCHAR, episode VARCHAR);

CREATE TABLE internal.run_errors (id VARCHAR, session_id VARCHAR, step BIGINT, error VARCHAR, failed_at TIMESTAMPTZ);

CREATE TABLE internal.labels (id VARCHAR, session_id VARCHAR, step BIGINT, label VARCHAR, named_at TIMESTAMPTZ);

CREATE TABLE internal.tags (id VARCHAR, session_id VARCHAR, tag VARCHAR);

-- The framework's thread or conversation, where the session has another id.
CREATE TABLE internal.threads (id VARCHAR, session_id VARCHAR, thread VARCHAR);

-- A replay's origin. `parent_id` is null if that was a transcript, which is in no store.
CREATE TABLE internal.parents (id VARCHAR, session_id VARCHAR, parent_id VARCHAR, step BIGINT);

-- Each compiled pack once, with a decision for each of its items. Their content is in the steps that sent them.
CREATE TABLE internal.packs (
    id VARCHAR,
    name VARCHAR,
    model VARCHAR,
    task VARCHAR,
    token_budget BIGINT,
    reserved_output_tokens BIGINT,
    tokens BIGINT,
    tokenizer VARCHAR,
    health_score INTEGER,
    included INTEGER,
    excluded INTEGER,
    recorded_at TIMESTAMPTZ
);

CREATE TABLE internal.pack_items (
    id VARCHAR,
    pack_id VARCHAR,
    position INTEGER,
    name VARCHAR,
    kind VARCHAR,
    status VARCHAR,
    ground VARCHAR,
    reason VARCHAR,
    tokens BIGINT,
    original_tokens BIGINT,
    score DOUBLE,
    required BOOLEAN,
    cache_policy VARCHAR,
    source VARCHAR,
    owner VARCHAR,
    trust_level VARCHAR,
    sensitivity VARCHAR,
    created_at TIMESTAMPTZ,
    updated_at TIMESTAMPTZ,
    checksum VARCHAR,
    transformations VARCHAR[],
    findings VARCHAR[]
);

CREATE TABLE internal.pack_steps (id VARCHAR, session_id VARCHAR, step BIGINT, pack_id VARCHAR);
