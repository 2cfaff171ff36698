-- Who owns a key, and the locks that keep it so (rule 16).
--
-- Locks are advisory and last until commit. A chunk's is its id; a key's is a negative hash.

CREATE VIEW s3db.chunks AS
SELECT r.id, r.bucket_id, r.start_key, r.end_key, r.watermark, r.move IS NOT NULL AS is_leaving
FROM s3db.ranges r
WHERE r.state = 'owned';

COMMENT ON VIEW s3db.chunks IS
'The key ranges that this s3db owns. Rows outside them are copies that a move brought or left.';

CREATE FUNCTION s3db._bound(end_key text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(end_key, repeat(chr(1114111), 257))
$$;

COMMENT ON FUNCTION s3db._bound IS
'A range''s end as a value that an index scan can stop at. NULL becomes a text above all keys.';

CREATE FUNCTION s3db._owned_chunk(bucket_id bigint, key text) RETURNS SETOF s3db.chunks
LANGUAGE sql STABLE AS $$
    SELECT nearest.*
    FROM (
        SELECT c.* FROM s3db.chunks c
        WHERE c.bucket_id = _owned_chunk.bucket_id AND c.start_key <= _owned_chunk.key
        ORDER BY c.start_key DESC LIMIT 1
    ) nearest
    WHERE nearest.end_key IS NULL OR _owned_chunk.key < nearest.end_key
$$;

COMMENT ON FUNCTION s3db._owned_chunk IS
'The chunk that holds the key, or no row if it is not here. A reader must read in the same snapshot.';

CREATE FUNCTION s3db._require_read_committed() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'a write cannot run at isolation level %', current_setting('transaction_isolation')
            USING ERRCODE = 'ZH002', HINT = 'Use READ COMMITTED.';
    END IF;
END $$;

COMMENT ON FUNCTION s3db._require_read_committed IS
'Refuses isolation levels whose snapshot could be older than a lock.';

CREATE FUNCTION s3db._share_chunks(bucket_id bigint, keys text[])
RETURNS TABLE (ordinal bigint, key text, outcome s3db.outcome, chunk_id bigint, watermark timestamptz, is_leaving boolean)
LANGUAGE plpgsql AS $$
DECLARE
    locked_ids bigint[];
BEGIN
    PERFORM s3db._require_read_committed();

    -- Waiting for a lock, with other chunks' locks in hand, would stall their writers too.
    SELECT array_agg(c.id) FILTER (WHERE pg_try_advisory_xact_lock_shared(c.id)) INTO locked_ids
    FROM unnest(keys) k (key), s3db._owned_chunk(_share_chunks.bucket_id, k.key) c;

    -- Only this second look counts: the first was taken before the locks were held.
    RETURN QUERY
    SELECT k.ordinal, k.key,
           CASE WHEN c.id IS NULL THEN 'wrong_s3db' WHEN c.id = ANY (locked_ids) THEN 'ok' ELSE 'busy' END::s3db.outcome,
           c.id, c.watermark, c.is_leaving
    FROM unnest(keys) WITH ORDINALITY k (key, ordinal)
    LEFT JOIN s3db._owned_chunk(_share_chunks.bucket_id, k.key) c ON true;
END $$;

COMMENT ON FUNCTION s3db._share_chunks IS
'Tries the shared lock of each key''s chunk. After ''ok'' the chunk stays as it is until commit.';

CREATE FUNCTION s3db._begin_writes(bucket_id bigint, keys text[], OUT outcomes s3db.outcome[], OUT watermarks timestamptz[])
LANGUAGE plpgsql AS $$
DECLARE
    share record;
BEGIN
    -- Keys are locked in sorted order, so two batches cannot deadlock. PostgreSQL calls a volatile
    -- function in the select list only after it has sorted.
    FOR share IN
        SELECT s.*, CASE s.outcome WHEN 'ok' THEN pg_advisory_xact_lock(hashtextextended(s.key, bucket_id) | (1::bigint << 63)) END
        FROM s3db._share_chunks(bucket_id, keys) s ORDER BY s.key COLLATE "C"
    LOOP
        outcomes[share.ordinal] := share.outcome;
        watermarks[share.ordinal] := share.watermark;
        IF share.outcome = 'ok' AND share.is_leaving THEN
            INSERT INTO s3db.journal (chunk_id, key) VALUES (share.chunk_id, share.key);
        END IF;
    END LOOP;
END $$;

COMMENT ON FUNCTION s3db._begin_writes IS
'Comes before every change to the keys'' rows: shares their chunks, locks the keys, and tells a move
about them. The results are in the order of the keys.';

CREATE FUNCTION s3db._begin_write(bucket_id bigint, key text, OUT outcome s3db.outcome, OUT watermark timestamptz)
LANGUAGE plpgsql AS $$
BEGIN
    SELECT b.outcomes[1], b.watermarks[1] INTO outcome, watermark FROM s3db._begin_writes(bucket_id, ARRAY[key]) b;
END $$;

COMMENT ON FUNCTION s3db._begin_write IS 's3db._begin_writes for one key.';

CREATE FUNCTION s3db._lock_chunk(chunk_id bigint) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
BEGIN
    PERFORM s3db._require_read_committed();
    PERFORM pg_advisory_xact_lock(chunk_id);
END $$;

COMMENT ON FUNCTION s3db._lock_chunk IS
'Takes a chunk''s exclusive lock. New writers are turned away while it waits, so the wait is short.';

CREATE FUNCTION s3db._raise_watermark(
    bucket_id bigint, key text, up_to timestamptz,
    OUT outcome s3db.outcome, OUT watermark timestamptz
)
LANGUAGE plpgsql AS $$
DECLARE
    commit_window constant interval := coalesce(nullif(current_setting('howdah.commit_window', true), ''), '30 min')::interval;
    wanted constant timestamptz := least(up_to, clock_timestamp() - commit_window);
    locked_id bigint;
BEGIN
    SELECT c.id, c.watermark INTO locked_id, watermark
    FROM s3db._owned_chunk(_raise_watermark.bucket_id, _raise_watermark.key) c;

    IF watermark < wanted THEN
        PERFORM s3db._lock_chunk(locked_id);
        UPDATE s3db.ranges r SET watermark = greatest(r.watermark, wanted)
        FROM s3db._owned_chunk(_raise_watermark.bucket_id, _raise_watermark.key) c
        WHERE r.id = c.id AND c.id = locked_id
        RETURNING r.watermark INTO watermark;
    END IF;
    outcome := CASE WHEN watermark IS NULL THEN 'wrong_s3db' ELSE 'ok' END::s3db.outcome;
END $$;

COMMENT ON FUNCTION s3db._raise_watermark IS
'Raises the watermark of the key''s chunk, never above this clock less 30 minutes, and returns
it (rule 2). The database setting howdah.commit_window replaces those 30 minutes; any value is safe,
and a short one refuses slow commits. Writers are paused until the caller commits.';
