CREATE SCHEMA IF NOT EXISTS s3meta;
CREATE EXTENSION IF NOT EXISTS btree_gist SCHEMA public;
CREATE EXTENSION IF NOT EXISTS dblink SCHEMA public;

-- Every s3meta holds the same two registries. A conninfo may carry a password.
CREATE TABLE s3meta.s3metas (
    number   integer PRIMARY KEY CHECK (number > 0),
    conninfo text NOT NULL,
    is_self  boolean NOT NULL
);

CREATE UNIQUE INDEX s3metas_self ON s3meta.s3metas (is_self) WHERE is_self;

CREATE TABLE s3meta.s3dbs (
    number           integer PRIMARY KEY CHECK (number > 0),
    conninfo         text NOT NULL,
    replica_conninfo text,
    is_draining      boolean NOT NULL DEFAULT false
);

CREATE TYPE s3meta.versioning AS ENUM ('unset', 'enabled', 'suspended');
CREATE TYPE s3meta.lock_mode AS ENUM ('governance', 'compliance');

CREATE SEQUENCE s3meta.bucket_serial;

CREATE TABLE s3meta.buckets (
    id              bigint PRIMARY KEY, -- Never reused (rule 1). Its remainder names its s3meta.
    name            text COLLATE "C" NOT NULL UNIQUE,
    account_id      uuid NOT NULL,      -- Accounts are on the first s3meta only.
    timeline_id     uuid NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    versioning      s3meta.versioning NOT NULL DEFAULT 'unset',
    object_lock     boolean NOT NULL DEFAULT false,
    retention_mode  s3meta.lock_mode,
    retention_days  integer,
    retention_years integer,
    CHECK (versioning = 'enabled' OR NOT object_lock),
    CHECK (object_lock OR retention_mode IS NULL),
    CHECK (num_nonnulls(retention_days, retention_years) = num_nonnulls(retention_mode))
);

CREATE INDEX buckets_by_account ON s3meta.buckets (account_id, name);

CREATE TYPE s3meta.key_range AS RANGE (subtype = text, collation = "C");

-- Rule 15. The GiST index is only a guard: lookups take the much faster primary key.
CREATE TABLE s3meta.chunks (
    bucket_id bigint NOT NULL REFERENCES s3meta.buckets ON DELETE CASCADE,
    start_key text COLLATE "C" NOT NULL, -- Inclusive; '' is below all keys.
    end_key   text COLLATE "C",          -- Exclusive; NULL is above all keys.
    s3db      integer NOT NULL REFERENCES s3meta.s3dbs,
    is_pinned boolean NOT NULL DEFAULT false, -- The border at start_key was made by hand.
    PRIMARY KEY (bucket_id, start_key),
    CHECK (start_key < end_key),
    CONSTRAINT chunks_never_overlap
        EXCLUDE USING gist (bucket_id WITH =, s3meta.key_range(start_key, end_key) WITH &&)
);

CREATE INDEX chunks_by_s3db ON s3meta.chunks (s3db);

-- The s3dbs' totals, a few seconds old. They are apart from the map because they change often.
CREATE TABLE s3meta.chunk_counters (
    bucket_id bigint NOT NULL,
    start_key text COLLATE "C" NOT NULL,
    objects   bigint NOT NULL DEFAULT 0,
    bytes     bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (bucket_id, start_key),
    FOREIGN KEY (bucket_id, start_key) REFERENCES s3meta.chunks ON DELETE CASCADE
);

-- Rule 17. A row says that an operation's prepared transactions must be committed, and stays
-- until they are. One that has ended without a row is rolled back.
CREATE TABLE s3meta.decisions (
    operation text PRIMARY KEY,
    bucket_id bigint NOT NULL,
    s3dbs     integer[] NOT NULL -- In the order in which they commit.
);

CREATE TABLE s3meta.settings (
    name    text PRIMARY KEY,
    value   bigint NOT NULL CHECK (value > 0),
    meaning text NOT NULL
);

INSERT INTO s3meta.settings (name, value, meaning) VALUES
    ('split_above_objects', 1000000, 'A chunk with more objects is split in the middle.'),
    ('merge_below_objects', 100000, 'Neighbours on one s3db with fewer objects between them are merged.'),
    ('move_above_objects', 50000, 'Only a chunk with more objects is moved to even out the s3dbs.'),
    ('imbalance_percent', 20, 'Chunks move once the emptiest s3db is this far below the fullest.'),
    ('reindex_above_bytes', 8388608, 'A smaller lookup index is never rebuilt.'),
    ('reindex_bloat_factor', 4, 'A lookup index is rebuilt at this many times the size of its entries.');

CREATE TABLE s3meta.robot_runs (
    robot      text PRIMARY KEY,
    started_at timestamptz NOT NULL,
    duration   interval NOT NULL,
    result     bigint NOT NULL,
    error      text
);

-- Rule 14. While a row has not expired, no operation of rule 17 begins.
CREATE TABLE s3meta.pauses (
    reason     text PRIMARY KEY,
    expires_at timestamptz -- Null is never.
);
