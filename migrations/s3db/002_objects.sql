CREATE EXTENSION IF NOT EXISTS hstore SCHEMA public;

-- The current version of each key. Old versions and delete markers are kept apart, in
-- s3db.versions, so that a listing never wades through them.
CREATE TABLE s3db.objects (
    bucket_id             bigint NOT NULL,
    -- Orders the versions of one key. It is the commit's time in microseconds, unless the clock
    -- has gone back.
    sequence              bigint NOT NULL,
    size                  bigint NOT NULL CHECK (size >= 0),
    last_modified         timestamptz NOT NULL,
    replaced_at           timestamptz,
    retain_until          timestamptz,
    lock_mode             s3db.lock_mode,
    parts_count           integer,
    owner_id              uuid,
    is_delete_marker      boolean NOT NULL,
    legal_hold            boolean,
    checksum_is_composite boolean NOT NULL,
    key                   text COLLATE "C" NOT NULL,
    version_id            text COLLATE "C" NOT NULL,
    etag                  text,
    -- The body is this blob, or the completed parts of this upload. An empty body has neither.
    blob_id               bytea,
    upload_id             text COLLATE "C",
    checksum_algorithm    text,
    checksum              bytea,
    content_type          text,
    headers               hstore,
    metadata              hstore,
    tags                  hstore,
    grants                text[],
    encryption            bytea,
    CONSTRAINT body_is_stored CHECK (size = 0 OR num_nonnulls(blob_id, upload_id) = 1)
) PARTITION BY HASH (bucket_id);

-- The same columns in the same order, so that a row moves between the two as one value.
CREATE TABLE s3db.versions (LIKE s3db.objects INCLUDING CONSTRAINTS) PARTITION BY HASH (bucket_id);

ALTER TABLE s3db.objects ADD PRIMARY KEY (bucket_id, key);
ALTER TABLE s3db.versions ADD PRIMARY KEY (bucket_id, key, sequence);
CREATE UNIQUE INDEX versions_null_version ON s3db.versions (bucket_id, key) WHERE version_id = 'null';
CREATE INDEX versions_by_blob ON s3db.versions (bucket_id, blob_id) WHERE blob_id IS NOT NULL;
CREATE INDEX versions_by_upload ON s3db.versions (bucket_id, upload_id) WHERE upload_id IS NOT NULL;

-- A generic plan locks every partition, so more of them make each call slower. To choose another
-- count, set howdah.partitions on the database before its first migration.
DO $$
DECLARE
    partitions integer := coalesce(nullif(current_setting('howdah.partitions', true), ''), '16');
    parent text;
BEGIN
    FOREACH parent IN ARRAY ARRAY['objects', 'versions'] LOOP
        FOR remainder IN 0 .. partitions - 1 LOOP
            EXECUTE format('CREATE TABLE s3db.%I PARTITION OF s3db.%I FOR VALUES WITH (MODULUS %s, REMAINDER %s)',
                parent || '_' || remainder, parent, partitions, remainder);
        END LOOP;
    END LOOP;
END $$;

-- Unfinished multipart uploads, with the description that their objects will get.
CREATE TABLE s3db.uploads (
    bucket_id             bigint NOT NULL,
    initiated_at          timestamptz NOT NULL,
    retain_until          timestamptz,
    lock_mode             s3db.lock_mode,
    owner_id              uuid,
    legal_hold            boolean,
    checksum_is_composite boolean NOT NULL,
    key                   text COLLATE "C" NOT NULL,
    upload_id             text COLLATE "C" NOT NULL,
    checksum_algorithm    text,
    content_type          text,
    headers               hstore,
    metadata              hstore,
    tags                  hstore,
    grants                text[],
    encryption            bytea,
    PRIMARY KEY (bucket_id, key, upload_id)
);

-- Parts outlive their upload: once it is complete they are the body of the version that names it.
CREATE TABLE s3db.parts (
    bucket_id     bigint NOT NULL,
    size          bigint NOT NULL CHECK (size >= 0),
    -- Where the part ends in the object. Null until the upload is complete.
    end_offset    bigint,
    last_modified timestamptz NOT NULL,
    part_number   integer NOT NULL CHECK (part_number BETWEEN 1 AND 10000),
    key           text COLLATE "C" NOT NULL,
    upload_id     text COLLATE "C" NOT NULL,
    etag          text NOT NULL,
    blob_id       bytea UNIQUE,
    checksum      bytea,
    PRIMARY KEY (bucket_id, key, upload_id, part_number),
    CONSTRAINT body_is_stored CHECK (size = 0 OR blob_id IS NOT NULL)
);

CREATE INDEX parts_by_offset ON s3db.parts (upload_id, end_offset) WHERE end_offset IS NOT NULL;

-- Blobs that nothing refers to any more. They wait here so that reads under way can finish.
CREATE TABLE s3db.delete_queue (
    queued_at     timestamptz NOT NULL DEFAULT now(),
    -- Moves forward at each attempt, so that a tenant which is down does not hold up the others.
    waiting_since timestamptz NOT NULL DEFAULT now(),
    account_id    uuid NOT NULL,
    blob_id       bytea PRIMARY KEY
) WITH (autovacuum_vacuum_cost_delay = 0, autovacuum_vacuum_scale_factor = 0.05);

CREATE INDEX delete_queue_by_wait ON s3db.delete_queue (waiting_since);
