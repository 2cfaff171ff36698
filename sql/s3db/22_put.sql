CREATE FUNCTION s3db._put(
    bucket_id bigint, versions s3db.objects[], written_ats timestamptz[], if_match text[], if_none_match text[],
    OUT outcome s3db.outcome, OUT version_id text, OUT last_modified timestamptz)
RETURNS SETOF record
LANGUAGE plpgsql AS $$
DECLARE
    version s3db.objects;
    keys text[];
    blob_ids bytea[];
    begun record;
    outcomes s3db.outcome[];
    bucket s3db.buckets;
    accepted s3db.objects[] := '{}'::s3db.objects[];
    taken integer := 0;
BEGIN
    FOREACH version IN ARRAY versions LOOP
        keys := keys || s3db._check_key(version.key);
        blob_ids := blob_ids || version.blob_id;
    END LOOP;
    begun := s3db._begin_writes(bucket_id, keys);
    -- The bucket's state cannot change while we hold a lock on any of its chunks.
    SELECT * INTO bucket FROM s3db.buckets b WHERE b.id = _put.bucket_id;

    outcomes := ARRAY(
        SELECT CASE
            WHEN k.outcome <> 'ok' THEN k.outcome
            WHEN array_position(keys, k.key) < k.ordinal THEN 'busy'
            WHEN EXISTS (SELECT FROM s3db._objections(bucket.id, k.key, k.blob_id, k.written_at, k.watermark)) THEN 'blob_refused'
            ELSE s3db._check_conditions(bucket.id, k.key, NULL, if_match, if_none_match)
        END
        FROM unnest(keys, blob_ids, written_ats, begun.outcomes, begun.watermarks)
            WITH ORDINALITY k (key, blob_id, written_at, outcome, watermark, ordinal)
        ORDER BY k.ordinal);
    FOR i IN 1 .. cardinality(versions) LOOP
        IF outcomes[i] = 'ok' THEN
            accepted := accepted || versions[i];
        ELSIF outcomes[i] IN ('precondition_failed', 'no_such_key') THEN
            -- Nothing will ever refer to this blob, so it need not wait for the sweep.
            PERFORM s3db._queue_blobs(bucket.account_id, ARRAY[blob_ids[i]]);
        END IF;
    END LOOP;

    IF 'ok' = ANY (outcomes) THEN
        accepted := s3db._push_versions(bucket, accepted);
    END IF;
    FOREACH outcome IN ARRAY outcomes LOOP
        taken := taken + (outcome = 'ok')::integer;
        version := CASE outcome WHEN 'ok' THEN accepted[taken] END;
        version_id := version.version_id;
        last_modified := version.last_modified;
        RETURN NEXT;
    END LOOP;
END $$;

COMMENT ON FUNCTION s3db._put IS 'Commits new objects, and returns a row for each, in order. The conditions apply to each.';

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
    version s3db.objects;
BEGIN
    PERFORM s3db._check_tags(put_object.tags);
    version.key := put_object.key;
    version.is_delete_marker := false;
    version.size := put_object.size;
    version.etag := put_object.etag;
    version.blob_id := put_object.blob_id;
    version.checksum_algorithm := put_object.checksum_algorithm;
    version.checksum := put_object.checksum;
    version.checksum_is_composite := false;
    version.owner_id := put_object.owner_id;
    version.grants := put_object.grants;
    version.content_type := put_object.content_type;
    version.headers := put_object.headers;
    version.metadata := put_object.metadata;
    version.tags := put_object.tags;
    version.encryption := put_object.encryption;
    version.lock_mode := put_object.lock_mode;
    version.retain_until := put_object.retain_until;
    version.legal_hold := put_object.legal_hold;
    SELECT p.* INTO outcome, version_id, last_modified
    FROM s3db._put(bucket_id, ARRAY[version], ARRAY[written_at], if_match, if_none_match) p;
    -- Only the key's owner knows whether the bucket has object lock. A refusal undoes the write.
    IF outcome = 'ok' THEN
        PERFORM s3db._check_lock(bucket_id, lock_mode, retain_until, legal_hold);
    END IF;
END $$;

COMMENT ON FUNCTION s3db.put_object IS
'Makes a stored blob the current version of a key. This commit is the only commit point of a PUT.
An empty object needs no blob. Outcomes: ok, wrong_s3db, busy, precondition_failed, no_such_key
(If-Match found nothing), and blob_refused for a blob that is too old, already referred to or queued.
So a repeat is refused, and stores nothing twice.';

CREATE FUNCTION s3db.put_objects(
    bucket_id bigint, keys text[], sizes bigint[], etags text[], blob_ids bytea[], written_ats timestamptz[],
    checksum_algorithms text[] DEFAULT NULL, checksums bytea[] DEFAULT NULL, owner_ids uuid[] DEFAULT NULL,
    content_types text[] DEFAULT NULL, headers hstore[] DEFAULT NULL, metadata hstore[] DEFAULT NULL, encryptions bytea[] DEFAULT NULL,
    OUT outcome s3db.outcome, OUT version_id text, OUT last_modified timestamptz)
RETURNS SETOF record
LANGUAGE plpgsql AS $$
DECLARE
    version s3db.objects;
    versions s3db.objects[] := '{}'::s3db.objects[];
BEGIN
    version.is_delete_marker := false;
    version.checksum_is_composite := false;
    FOR version.key, version.size, version.etag, version.blob_id, version.checksum_algorithm, version.checksum,
        version.owner_id, version.content_type, version.headers, version.metadata, version.encryption IN
        SELECT * FROM unnest(keys, sizes, etags, blob_ids, checksum_algorithms, checksums, owner_ids, content_types, headers, metadata, encryptions)
    LOOP
        version.headers := nullif(version.headers, '');
        version.metadata := nullif(version.metadata, '');
        versions := versions || version;
    END LOOP;
    RETURN QUERY SELECT * FROM s3db._put(bucket_id, versions, written_ats, NULL, NULL);
END $$;

COMMENT ON FUNCTION s3db.put_objects IS
'put_object for many objects that have no tags, grants, lock or conditions, in one commit. Returns a
row for each key, in order. If a key is given twice, the second has the outcome busy.';

CREATE FUNCTION s3db._check_key(key text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF coalesce(octet_length(_check_key.key), 0) NOT BETWEEN 1 AND 1024 THEN
        RAISE 'a key of % bytes cannot be stored', coalesce(octet_length(_check_key.key), 0)
            USING ERRCODE = 'ZH002', HINT = 'A key has 1 to 1024 bytes of UTF-8.';
    END IF;
    RETURN key;
END $$;

COMMENT ON FUNCTION s3db._check_key IS 'Returns the key, or raises ZH002 if S3 does not allow it.';
