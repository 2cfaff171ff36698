CREATE FUNCTION s3db.put_object(
    bucket_id bigint, key text, size bigint, etag text,
    blob_id bytea DEFAULT NULL, written_at timestamptz DEFAULT NULL,
    checksum_algorithm text DEFAULT NULL, checksum bytea DEFAULT NULL,
    owner_id uuid DEFAULT NULL, grants text[] DEFAULT NULL,
    content_type text DEFAULT NULL, headers hstore DEFAULT NULL, metadata hstore DEFAULT NULL, tags hstore DEFAULT NULL,
    encryption bytea DEFAULT NULL,
    lock_mode s3db.lock_mode DEFAULT NULL, retain_until timestamptz DEFAULT NULL, legal_hold boolean DEFAULT NULL,
    if_match text[] DEFAULT NULL, if_none_match text[] DEFAULT NULL,
    OUT outcome s3db.outcome, OUT version_id text, OUT last_modified timestamptz)
LANGUAGE plpgsql AS $$
DECLARE
    chunk record;
    bucket s3db.buckets;
    version s3db.objects;
BEGIN
    PERFORM s3db._check_key(put_object.key), s3db._check_tags(put_object.tags);
    chunk := s3db._begin_write(put_object.bucket_id, put_object.key);
    outcome := chunk.outcome;
    IF outcome <> 'ok' THEN
        RETURN;
    END IF;
    SELECT * INTO STRICT bucket FROM s3db.buckets b WHERE b.id = put_object.bucket_id;
    PERFORM s3db._check_lock(bucket.id, put_object.lock_mode, put_object.retain_until, put_object.legal_hold);
    IF NOT s3db._may_adopt(bucket.id, put_object.key, put_object.blob_id, put_object.written_at, chunk.watermark) THEN
        outcome := 'blob_refused';
        RETURN;
    END IF;
    outcome := s3db._check_conditions(bucket.id, put_object.key, NULL, put_object.if_match, put_object.if_none_match);
    IF outcome <> 'ok' THEN
        -- Nothing will ever refer to this blob, so it need not wait for the sweep.
        PERFORM s3db._queue_blobs(bucket.account_id, ARRAY[put_object.blob_id]);
        RETURN;
    END IF;

    version.key := put_object.key;
    version.is_delete_marker := false;
    version.size := put_object.size;
    version.etag := put_object.etag;
    version.blob_id := put_object.blob_id;
    version.checksum_algorithm := put_object.checksum_algorithm;
    version.checksum := put_object.checksum;
    version.checksum_is_composite := false;
    version.owner_id := coalesce(put_object.owner_id, bucket.account_id);
    version.grants := put_object.grants;
    version.content_type := put_object.content_type;
    version.headers := put_object.headers;
    version.metadata := put_object.metadata;
    version.tags := put_object.tags;
    version.encryption := put_object.encryption;
    version.lock_mode := put_object.lock_mode;
    version.retain_until := put_object.retain_until;
    version.legal_hold := put_object.legal_hold;
    version := s3db._push_version(chunk.chunk_id, bucket, version);
    version_id := version.version_id;
    last_modified := version.last_modified;
END $$;

COMMENT ON FUNCTION s3db.put_object IS
'Makes a stored blob the current version of a key. This commit is the only commit point of a PUT.
An empty object needs no blob. Outcomes: ok, wrong_s3db, busy, precondition_failed, no_such_key
(If-Match found nothing), and blob_refused for a blob that is too old, already referred to or queued.
So a repeat is refused, and stores nothing twice.';

CREATE FUNCTION s3db._check_key(key text) RETURNS void
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF coalesce(octet_length(_check_key.key), 0) NOT BETWEEN 1 AND 1024 THEN
        RAISE 'a key of % bytes cannot be stored', coalesce(octet_length(_check_key.key), 0)
            USING ERRCODE = 'ZH002', HINT = 'A key has 1 to 1024 bytes of UTF-8.';
    END IF;
END $$;

COMMENT ON FUNCTION s3db._check_key IS 'Raises ZH002 for a key that S3 does not allow.';
