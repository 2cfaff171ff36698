-- Rule 2: blobs that were written but never committed. The two steps are separate transactions,
-- so that writers are paused only for the first.

CREATE FUNCTION s3db.raise_watermarks(bucket_id bigint, keys text[], up_to timestamptz, OUT outcome s3db.outcome, OUT ordinal integer)
RETURNS SETOF record
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY
    WITH item AS (
        SELECT k.key, k.ordinal::integer, c.start_key
        FROM unnest(raise_watermarks.keys) WITH ORDINALITY k (key, ordinal)
        LEFT JOIN s3db._owned_chunk(raise_watermarks.bucket_id, k.key) c ON true
    ), raised AS MATERIALIZED (
        SELECT chunk.start_key, (s3db._raise_watermark(raise_watermarks.bucket_id, chunk.start_key, up_to)).outcome
        FROM (SELECT DISTINCT item.start_key FROM item WHERE item.start_key IS NOT NULL ORDER BY 1) chunk
    )
    SELECT coalesce(raised.outcome, 'wrong_s3db'), item.ordinal FROM item LEFT JOIN raised USING (start_key);
END $$;

COMMENT ON FUNCTION s3db.raise_watermarks IS
'The sweep''s first step: from now on the chunks of these keys refuse blobs written by up_to, or by
30 minutes ago if that is earlier. Returns a row for each key. A repeat is harmless.';

CREATE FUNCTION s3db.sweep_blobs(
    bucket_id bigint, keys text[], blob_ids bytea[], written_ats timestamptz[],
    OUT outcome s3db.outcome, OUT ordinal integer, OUT is_judged boolean)
RETURNS SETOF record
LANGUAGE plpgsql AS $$
DECLARE
    blob record;
    chunk record;
BEGIN
    FOR blob IN
        SELECT * FROM unnest(sweep_blobs.keys, sweep_blobs.blob_ids, sweep_blobs.written_ats)
            WITH ORDINALITY b (key, id, written_at, ordinal)
    LOOP
        chunk := s3db._share_chunk(sweep_blobs.bucket_id, blob.key);
        outcome := chunk.outcome;
        ordinal := blob.ordinal::integer;
        -- Above the watermark, its commit may still be on the way.
        is_judged := coalesce(blob.written_at <= chunk.watermark, false);
        IF is_judged AND NOT s3db._refers_to(sweep_blobs.bucket_id, blob.key, blob.id) THEN
            PERFORM s3db._queue_blobs(b.account_id, ARRAY[blob.id]) FROM s3db.buckets b WHERE b.id = sweep_blobs.bucket_id;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;

COMMENT ON FUNCTION s3db.sweep_blobs IS
'The sweep''s second step: queues each blob below its chunk''s watermark that nothing refers to.
A blob that is not judged must be offered again later. A repeat is harmless.';

CREATE FUNCTION s3db.sweep_deleted_bucket(bucket_id bigint, account_id uuid, blob_ids bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM s3db.chunks c WHERE c.bucket_id = sweep_deleted_bucket.bucket_id) THEN
        RAISE 'bucket % still has chunks here', sweep_deleted_bucket.bucket_id
            USING ERRCODE = 'ZH003', HINT = 'Use s3db.sweep_blobs, or wait until its deletion has finished.';
    END IF;
    PERFORM s3db._queue_blobs(sweep_deleted_bucket.account_id, sweep_deleted_bucket.blob_ids);
END $$;

COMMENT ON FUNCTION s3db.sweep_deleted_bucket IS
'Queues blobs of a bucket that s3meta no longer knows. Bucket ids are never reused, so nothing can
come to refer to them. Any s3db will do.';
