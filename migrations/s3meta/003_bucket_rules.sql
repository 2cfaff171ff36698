-- What a bucket does by itself: encryption, CORS and lifecycle.

CREATE EXTENSION IF NOT EXISTS hstore SCHEMA public;

-- A bucket without a row has no encryption configuration.
CREATE TABLE s3meta.bucket_encryption (
    bucket_id            bigint PRIMARY KEY REFERENCES s3meta.buckets ON DELETE CASCADE,
    encrypts_by_default  boolean NOT NULL,
    blocks_customer_keys boolean NOT NULL,
    bucket_key_enabled   boolean NOT NULL -- Has no effect. Tools compare it with what they put.
);

-- The roots of SSE-S3's keys. A bucket gets a new one under each master key, so that what is
-- written after a rotation owes nothing to the master key before it.
CREATE TABLE s3meta.bucket_keys (
    bucket_id  bigint NOT NULL REFERENCES s3meta.buckets ON DELETE CASCADE,
    made_under bytea NOT NULL,
    sealed_key bytea NOT NULL,
    PRIMARY KEY (bucket_id, made_under)
);

CREATE TABLE s3meta.cors_rules (
    bucket_id       bigint NOT NULL REFERENCES s3meta.buckets ON DELETE CASCADE,
    number          integer NOT NULL,
    id              text,
    origins         text[] NOT NULL,
    methods         text[] NOT NULL,
    headers         text[] NOT NULL,
    expose_headers  text[] NOT NULL,
    max_age_seconds integer,
    PRIMARY KEY (bucket_id, number)
);

-- Each bucket that has lifecycle rules, and how far the robot has come with them.
CREATE TABLE s3meta.lifecycles (
    bucket_id    bigint PRIMARY KEY REFERENCES s3meta.buckets ON DELETE CASCADE,
    due_at       timestamptz NOT NULL DEFAULT 'epoch',
    started_at   timestamptz, -- Of the pass under way. Null between passes.
    resume_key   text COLLATE "C" NOT NULL DEFAULT '',
    resume_place text NOT NULL DEFAULT '',
    finished_at  timestamptz,
    removed      bigint NOT NULL DEFAULT 0,
    error        text
);

CREATE INDEX lifecycles_by_due ON s3meta.lifecycles (due_at);

-- S3 has three spellings of a filter. They mean the same, but tools expect back the one they put.
CREATE TYPE s3meta.filter_form AS ENUM ('prefix', 'filter', 'and');

CREATE TABLE s3meta.lifecycle_rules (
    bucket_id           bigint NOT NULL REFERENCES s3meta.lifecycles ON DELETE CASCADE,
    number              integer NOT NULL,
    id                  text NOT NULL,
    is_enabled          boolean NOT NULL,
    filter_form         s3meta.filter_form NOT NULL,
    prefix              text COLLATE "C",
    tags                hstore,
    larger_than         bigint,
    smaller_than        bigint,
    expire_days         integer,
    expire_on           date,
    expire_lone_markers boolean,
    noncurrent_days     integer,
    keep_noncurrent     integer,
    abort_upload_days   integer,
    PRIMARY KEY (bucket_id, number),
    UNIQUE (bucket_id, id)
);
