-- A key's stack of versions. Every function here that writes expects s3db._begin_write first.

CREATE FUNCTION s3db._new_id(sequence bigint) RETURNS text
LANGUAGE sql AS $$
    SELECT lpad(to_hex(_new_id.sequence), 16, '0') || left(gen_random_uuid()::text, 8);
$$;

COMMENT ON FUNCTION s3db._new_id IS
'A version or upload id. Ids sort by sequence, and the random end keeps one from coming back after
its version is deleted.';

CREATE FUNCTION s3db._sequence_of(id text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT ('x' || substring(_sequence_of.id FROM '^[0-9a-f]{16}'))::bit(64)::bigint;
$$;

COMMENT ON FUNCTION s3db._sequence_of IS 'The sequence that an id begins with, or null if the text is no id.';

CREATE FUNCTION s3db._microseconds(at timestamptz) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM _microseconds.at) * 1000000)::bigint;
$$;

COMMENT ON FUNCTION s3db._microseconds IS 'A time as microseconds since 1970.';

CREATE FUNCTION s3db._find_version(bucket_id bigint, key text, version_id text) RETURNS s3db.objects
LANGUAGE plpgsql STABLE AS $$
DECLARE
    version s3db.objects;
BEGIN
    SELECT * INTO version FROM s3db.objects o
    WHERE o.bucket_id = _find_version.bucket_id AND o.key = _find_version.key
      AND o.version_id = coalesce(_find_version.version_id, o.version_id);
    IF FOUND THEN
        RETURN version;
    ELSIF _find_version.version_id IS NULL THEN
        SELECT * INTO version FROM s3db.versions v
        WHERE v.bucket_id = _find_version.bucket_id AND v.key = _find_version.key
        ORDER BY v.sequence DESC LIMIT 1;
    ELSIF _find_version.version_id = 'null' THEN
        SELECT * INTO version FROM s3db.versions v
        WHERE v.bucket_id = _find_version.bucket_id AND v.key = _find_version.key AND v.version_id = 'null';
    ELSE
        SELECT * INTO version FROM s3db.versions v
        WHERE v.bucket_id = _find_version.bucket_id AND v.key = _find_version.key
          AND v.sequence = s3db._sequence_of(_find_version.version_id) AND v.version_id = _find_version.version_id;
    END IF;
    RETURN version;
END $$;

COMMENT ON FUNCTION s3db._find_version IS
'One version of a key, which may be a delete marker; the latest if no id is given. All null if there is none.';

CREATE FUNCTION s3db._presence(version s3db.objects, version_id text) RETURNS s3db.outcome
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN (_presence.version).is_delete_marker THEN 'delete_marker'
        WHEN (_presence.version).key IS NOT NULL THEN 'ok'
        WHEN _presence.version_id IS NULL THEN 'no_such_key'
        ELSE 'no_such_version'
    END::s3db.outcome;
$$;

COMMENT ON FUNCTION s3db._presence IS 'What to tell a caller who asked for version_id, given what _find_version found.';

CREATE FUNCTION s3db._check_conditions(bucket_id bigint, key text, version_id text, if_match text[], if_none_match text[])
RETURNS s3db.outcome
LANGUAGE plpgsql STABLE AS $$
DECLARE
    stored_etag text;
BEGIN
    IF _check_conditions.if_match IS NULL AND _check_conditions.if_none_match IS NULL THEN
        RETURN 'ok'::s3db.outcome;
    END IF;
    -- A delete marker has no ETag, so it counts as no key.
    stored_etag := (s3db._find_version(_check_conditions.bucket_id, _check_conditions.key, _check_conditions.version_id)).etag;
    RETURN CASE
        WHEN stored_etag IS NULL AND _check_conditions.if_match IS NOT NULL THEN 'no_such_key'
        WHEN stored_etag IS NULL THEN 'ok'
        WHEN NOT _check_conditions.if_match && ARRAY[stored_etag, '*'] THEN 'precondition_failed'
        WHEN _check_conditions.if_none_match && ARRAY[stored_etag, '*'] THEN 'precondition_failed'
        ELSE 'ok'
    END::s3db.outcome;
END $$;

COMMENT ON FUNCTION s3db._check_conditions IS 'Tests If-Match and If-None-Match, each a list of ETags or "*", for a write.';

CREATE FUNCTION s3db._release(chunk_id bigint, bucket s3db.buckets, version s3db.objects) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF _release.version.is_delete_marker THEN
        RETURN;
    ELSIF _release.version.upload_id IS NULL THEN
        PERFORM s3db._queue_blobs(_release.bucket.account_id, ARRAY[_release.version.blob_id]);
    ELSE
        PERFORM s3db._discard_parts(_release.bucket, _release.version.key, _release.version.upload_id, keep => '{}');
    END IF;
    PERFORM s3db._count(_release.chunk_id, _release.version.key, -1, -_release.version.size);
END $$;

COMMENT ON FUNCTION s3db._release IS 'Queues the body of a version whose row was just deleted, and takes it off the counters.';

CREATE FUNCTION s3db._push_version(chunk_id bigint, bucket s3db.buckets, INOUT version s3db.objects)
LANGUAGE plpgsql AS $$
DECLARE
    committed_at timestamptz := clock_timestamp();
    previous s3db.objects;
    old_null_version s3db.objects;
BEGIN
    DELETE FROM s3db.objects o WHERE o.bucket_id = bucket.id AND o.key = version.key RETURNING * INTO previous;
    IF FOUND AND previous.version_id = 'null' AND bucket.versioning <> 'enabled' THEN
        PERFORM s3db._release(_push_version.chunk_id, bucket, previous);
    ELSIF bucket.versioning <> 'unset' THEN
        IF FOUND THEN
            previous.replaced_at := committed_at;
            INSERT INTO s3db.versions SELECT (previous).*;
        ELSE
            previous := s3db._find_version(bucket.id, version.key, NULL);
            UPDATE s3db.versions v SET replaced_at = committed_at
            WHERE v.bucket_id = bucket.id AND v.key = version.key AND v.sequence = previous.sequence;
        END IF;
        IF bucket.versioning = 'suspended' THEN
            -- A key has one null version, wherever in the stack it stands.
            DELETE FROM s3db.versions v WHERE v.bucket_id = bucket.id AND v.key = version.key AND v.version_id = 'null'
            RETURNING * INTO old_null_version;
            IF FOUND THEN
                PERFORM s3db._release(_push_version.chunk_id, bucket, old_null_version);
            END IF;
        END IF;
    END IF;

    version.bucket_id := bucket.id;
    version.last_modified := date_trunc('milliseconds', committed_at);
    version.sequence := greatest(s3db._microseconds(committed_at), previous.sequence + 1);
    version.version_id := CASE bucket.versioning WHEN 'enabled' THEN s3db._new_id(version.sequence) ELSE 'null' END;
    IF version.is_delete_marker THEN
        INSERT INTO s3db.versions SELECT (version).*;
    ELSE
        IF bucket.object_lock THEN
            version := s3db._with_default_retention(bucket, version);
        END IF;
        INSERT INTO s3db.objects SELECT (version).*;
        PERFORM s3db._count(_push_version.chunk_id, version.key, 1, version.size);
    END IF;
END $$;

COMMENT ON FUNCTION s3db._push_version IS
'Makes an object or a delete marker the latest version of its key, and returns it with its id and
time. The bucket''s versioning decides whether the one before it is kept.';

CREATE FUNCTION s3db._remove_version(chunk_id bigint, bucket s3db.buckets, version s3db.objects) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    successor s3db.objects;
BEGIN
    DELETE FROM s3db.objects o WHERE o.bucket_id = bucket.id AND o.key = version.key AND o.sequence = version.sequence;
    IF NOT FOUND THEN
        DELETE FROM s3db.versions v WHERE v.bucket_id = bucket.id AND v.key = version.key AND v.sequence = version.sequence;
    END IF;
    PERFORM s3db._release(_remove_version.chunk_id, bucket, version);
    IF version.replaced_at IS NOT NULL OR bucket.versioning = 'unset' THEN
        RETURN;
    END IF;

    successor := s3db._find_version(bucket.id, version.key, NULL);
    IF successor.is_delete_marker THEN
        UPDATE s3db.versions v SET replaced_at = NULL
        WHERE v.bucket_id = bucket.id AND v.key = version.key AND v.sequence = successor.sequence;
    ELSIF successor.key IS NOT NULL THEN
        DELETE FROM s3db.versions v WHERE v.bucket_id = bucket.id AND v.key = version.key AND v.sequence = successor.sequence;
        successor.replaced_at := NULL;
        INSERT INTO s3db.objects SELECT (successor).*;
    END IF;
END $$;

COMMENT ON FUNCTION s3db._remove_version IS
'Removes one version for good. If it was the latest, the one before it takes its place. Only
s3db._delete calls this, after it has checked object lock.';

CREATE FUNCTION s3db._amend_version(version s3db.objects) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE s3db.objects o
    SET (tags, grants, lock_mode, retain_until, legal_hold)
      = (version.tags, version.grants, version.lock_mode, version.retain_until, version.legal_hold)
    WHERE o.bucket_id = version.bucket_id AND o.key = version.key AND o.sequence = version.sequence;
    IF NOT FOUND THEN
        UPDATE s3db.versions v
        SET (tags, grants, lock_mode, retain_until, legal_hold)
          = (version.tags, version.grants, version.lock_mode, version.retain_until, version.legal_hold)
        WHERE v.bucket_id = version.bucket_id AND v.key = version.key AND v.sequence = version.sequence;
    END IF;
END $$;

COMMENT ON FUNCTION s3db._amend_version IS 'Stores the few attributes of a version that may change after it is written.';
