CREATE FUNCTION s3db.get_object(
    bucket_id bigint, key text, INOUT version_id text DEFAULT NULL,
    first_byte bigint DEFAULT NULL, last_byte bigint DEFAULT NULL, part_number integer DEFAULT NULL,
    OUT outcome s3db.outcome, OUT size bigint, OUT etag text, OUT last_modified timestamptz, OUT is_latest boolean,
    OUT parts_count integer, OUT upload_id text,
    OUT checksum_algorithm text, OUT checksum bytea, OUT checksum_is_composite boolean,
    OUT owner_id uuid, OUT grants text[], OUT content_type text, OUT headers hstore, OUT metadata hstore, OUT tags hstore,
    OUT encryption bytea, OUT lock_mode text, OUT retain_until timestamptz, OUT legal_hold boolean,
    OUT blob_ids bytea[], OUT blob_offsets bigint[], OUT blob_sizes bigint[], OUT part_checksum bytea)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v s3db.objects;
BEGIN
    -- Rule 16: the function is STABLE, so ownership and the rows are read in one snapshot.
    IF NOT EXISTS (SELECT FROM s3db._owned_chunk(get_object.bucket_id, get_object.key)) THEN
        outcome := 'wrong_s3db';
        RETURN;
    END IF;
    v := s3db._find_version(get_object.bucket_id, get_object.key, get_object.version_id);
    outcome := s3db._presence(v, get_object.version_id);

    SELECT v.version_id, v.size, v.etag, v.last_modified, v.replaced_at IS NULL, v.parts_count, v.upload_id,
           v.checksum_algorithm, v.checksum, v.checksum_is_composite,
           v.owner_id, v.grants, v.content_type, v.headers, v.metadata, v.tags,
           v.encryption, v.lock_mode::text, v.retain_until, v.legal_hold
    INTO version_id, size, etag, last_modified, is_latest, parts_count, upload_id,
         checksum_algorithm, checksum, checksum_is_composite,
         owner_id, grants, content_type, headers, metadata, tags,
         encryption, lock_mode, retain_until, legal_hold;

    IF v.upload_id IS NULL THEN
        IF outcome = 'ok' AND coalesce(get_object.part_number, 1) = 1 THEN
            blob_ids := ARRAY[v.blob_id];
            blob_offsets := ARRAY[0::bigint];
            blob_sizes := ARRAY[v.size];
            part_checksum := v.checksum;
        END IF;
    ELSIF get_object.part_number IS NOT NULL THEN
        SELECT ARRAY[p.blob_id], ARRAY[p.end_offset - p.size], ARRAY[p.size], p.checksum
        INTO blob_ids, blob_offsets, blob_sizes, part_checksum
        FROM s3db.parts p
        WHERE p.bucket_id = v.bucket_id AND p.key = v.key AND p.upload_id = v.upload_id
        ORDER BY p.part_number OFFSET get_object.part_number - 1 LIMIT 1;
    ELSIF get_object.first_byte IS NOT NULL THEN
        SELECT array_agg(p.blob_id), array_agg(p.end_offset - p.size), array_agg(p.size)
        INTO blob_ids, blob_offsets, blob_sizes
        FROM s3db._parts_in_range(v.upload_id,
            CASE WHEN get_object.first_byte < 0 THEN v.size + get_object.first_byte ELSE get_object.first_byte END,
            least(get_object.last_byte, v.size - 1)) p;
    END IF;
END $$;

COMMENT ON FUNCTION s3db.get_object IS
'Describes a version of a key, the latest by default. With first_byte (negative counts from the end)
and last_byte, or with part_number, it also names the blobs that hold those bytes, in order, each
with its offset in the object. Outcomes: ok, wrong_s3db, no_such_key, no_such_version, delete_marker.';

CREATE FUNCTION s3db._parts_in_range(upload_id text, first_byte bigint, last_byte bigint) RETURNS SETOF s3db.parts
LANGUAGE sql STABLE AS $$
    SELECT p.* FROM s3db.parts p
    WHERE p.upload_id = _parts_in_range.upload_id AND p.size > 0
      AND p.end_offset > _parts_in_range.first_byte
      AND p.end_offset <= (
          SELECT min(final.end_offset) FROM s3db.parts final
          WHERE final.upload_id = _parts_in_range.upload_id AND final.end_offset > _parts_in_range.last_byte)
    ORDER BY p.end_offset;
$$;

COMMENT ON FUNCTION s3db._parts_in_range IS 'The parts of a completed upload that hold a range of its bytes, in order.';
