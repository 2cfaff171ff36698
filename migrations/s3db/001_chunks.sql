CREATE SCHEMA IF NOT EXISTS s3db;
CREATE EXTENSION IF NOT EXISTS btree_gist SCHEMA public;

-- Expected results are values, so that one item never fails a batch.
CREATE TYPE s3db.outcome AS ENUM (
    'ok', 'wrong_s3db', 'busy', 'no_such_key', 'no_such_version', 'delete_marker',
    'no_such_upload', 'precondition_failed', 'locked', 'blob_refused'
);

CREATE TYPE s3db.versioning AS ENUM ('unset', 'enabled', 'suspended');
CREATE TYPE s3db.lock_mode AS ENUM ('governance', 'compliance');

-- One row, once s3meta has registered this database.
CREATE TABLE s3db.identity (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    number      integer NOT NULL
);

-- What writers need to know of each bucket that has a chunk here. It changes together with
-- s3meta's row, under the exclusive locks of all the bucket's chunks (rule 17).
CREATE TABLE s3db.buckets (
    id              bigint PRIMARY KEY,
    name            text COLLATE "C" NOT NULL,
    account_id      uuid NOT NULL,
    versioning      s3db.versioning NOT NULL DEFAULT 'unset',
    object_lock     boolean NOT NULL DEFAULT false,
    retention_mode  s3db.lock_mode,
    retention_days  integer,
    retention_years integer
);

CREATE TYPE s3db.key_range AS RANGE (subtype = text, collation = "C");

-- A move takes a range from arriving to owned on its target, and from owned to marked on its
-- source. An abandoned copy goes from arriving to marked. The purge removes what is marked.
CREATE TYPE s3db.range_state AS ENUM ('arriving', 'owned', 'marked');

-- Every key range that has rows here. As they cannot overlap, neither a copy nor a purge can
-- touch the rows of an owned chunk (rule 18).
CREATE TABLE s3db.ranges (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bucket_id bigint NOT NULL,
    start_key text COLLATE "C" NOT NULL, -- Inclusive; '' is below all keys.
    end_key   text COLLATE "C",          -- Exclusive; NULL is above all keys.
    state     s3db.range_state NOT NULL,
    watermark timestamptz NOT NULL DEFAULT 'epoch', -- No older blob may be committed (rule 2).
    move      text UNIQUE,               -- The operation that is copying this range in or out.
    copied    bigint NOT NULL DEFAULT 0, -- Objects and versions that have arrived, some perhaps twice.
    UNIQUE (bucket_id, start_key),
    CHECK (start_key < end_key),
    CONSTRAINT ranges_never_overlap
        EXCLUDE USING gist (bucket_id WITH =, s3db.key_range(start_key, end_key) WITH &&)
);

CREATE INDEX ranges_to_purge ON s3db.ranges (id) WHERE state = 'marked';

-- Keys that changed while their chunk was being copied. It has no unique key, so that a writer
-- never waits for the move that is taking entries out.
CREATE TABLE s3db.journal (
    chunk_id bigint NOT NULL,
    key      text COLLATE "C" NOT NULL
);

-- What the source of a move passes to its target at the flip.
CREATE TYPE s3db.handover AS (watermark timestamptz, objects bigint, bytes bigint);

-- Writers append deltas, and so never contend for a chunk's one row of counters.
CREATE TABLE s3db.counter_deltas (
    chunk_id bigint NOT NULL,
    key      text COLLATE "C" NOT NULL,
    objects  bigint NOT NULL,
    bytes    bigint NOT NULL
) WITH (autovacuum_vacuum_cost_delay = 0); -- Every row dies within seconds, and a fold reads the whole table.

CREATE TABLE s3db.counters (
    chunk_id bigint PRIMARY KEY REFERENCES s3db.ranges ON DELETE CASCADE,
    objects  bigint NOT NULL DEFAULT 0,
    bytes    bigint NOT NULL DEFAULT 0
);
