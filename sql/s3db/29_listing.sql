-- Listings see one chunk at a time (rule 16). Each function returns its entries in key order and
-- then, if the prefix goes on beyond the chunk and the page has room, one row that holds only
-- resume_at. The caller repeats the call with that as its key, on whichever s3db owns it.

CREATE FUNCTION s3db._after_prefix(prefix text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN rtrim(_after_prefix.prefix, chr(1114111)) = '' THEN s3db._bound(NULL)
        ELSE left(rtrim(_after_prefix.prefix, chr(1114111)), -1)
            -- The code points after 55295 are surrogates, which UTF-8 leaves out.
            || chr(coalesce(nullif(ascii(right(rtrim(_after_prefix.prefix, chr(1114111)), 1)), 55295), 57343) + 1)
    END;
$$;

COMMENT ON FUNCTION s3db._after_prefix IS 'The least text above every key that begins with the prefix.';

CREATE FUNCTION s3db._common_prefix(key text, prefix text, delimiter text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT left(_common_prefix.key,
        length(_common_prefix.prefix) + length(nullif(_common_prefix.delimiter, '')) - 1
        + nullif(strpos(substr(_common_prefix.key, length(_common_prefix.prefix) + 1), _common_prefix.delimiter), 0));
$$;

COMMENT ON FUNCTION s3db._common_prefix IS
'The common prefix that stands for a key which begins with the prefix, or null if the key stands for itself.';

CREATE FUNCTION s3db._after_entry(key text, prefix text, delimiter text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    folder text := s3db._common_prefix(_after_entry.key, _after_entry.prefix, _after_entry.delimiter);
BEGIN
    IF folder IS NOT NULL AND starts_with(_after_entry.key, _after_entry.prefix) THEN
        RETURN s3db._after_prefix(folder);
    END IF;
    RETURN _after_entry.key || chr(1);
END $$;

COMMENT ON FUNCTION s3db._after_entry IS 'Where a listing goes on after a key: past its common prefix, if it has one.';

CREATE FUNCTION s3db._listing_range(
    bucket_id bigint, key text, prefix text, delimiter text, start_after text,
    OUT low text, OUT high text, OUT resumes_key boolean)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    low := greatest(_listing_range.key COLLATE "C", _listing_range.prefix,
        s3db._after_entry(nullif(_listing_range.start_after, ''), _listing_range.prefix, _listing_range.delimiter));
    SELECT least(c.end_key, s3db._after_prefix(_listing_range.prefix) COLLATE "C") INTO high
    FROM s3db._owned_chunk(_listing_range.bucket_id, _listing_range.key) c;
    resumes_key := _listing_range.key = _listing_range.start_after
        AND starts_with(_listing_range.key, _listing_range.prefix)
        AND s3db._common_prefix(_listing_range.key, _listing_range.prefix, _listing_range.delimiter) IS NULL;
END $$;

COMMENT ON FUNCTION s3db._listing_range IS
'The keys from low up to high that a listing may read here; high is null if this s3db does not own
key. resumes_key says that start_after is an entry of this chunk, which may have more versions or
uploads to list.';

CREATE FUNCTION s3db._resume_at(reached text, high text, prefix text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT nullif(
        least(greatest(_resume_at.reached COLLATE "C", _resume_at.high), s3db._after_prefix(_resume_at.prefix)),
        s3db._after_prefix(_resume_at.prefix));
$$;

COMMENT ON FUNCTION s3db._resume_at IS
'Where a listing that has used up its chunk goes on, or null if it is finished. A common prefix may
have taken it beyond the chunk''s end.';

CREATE FUNCTION s3db.list_objects(
    bucket_id bigint, INOUT key text DEFAULT '', prefix text DEFAULT '', delimiter text DEFAULT '',
    start_after text DEFAULT '', max_keys integer DEFAULT 1000,
    OUT outcome s3db.outcome, OUT is_prefix boolean, OUT size bigint, OUT etag text,
    OUT last_modified timestamptz, OUT owner_id uuid, OUT resume_at text)
RETURNS SETOF record
LANGUAGE plpgsql STABLE AS $$
DECLARE
    low text COLLATE "C";
    high text COLLATE "C";
    first_folder text COLLATE "C";
    above_all constant text := s3db._bound(NULL);
    room integer := list_objects.max_keys;
    listed integer;
BEGIN
    SELECT r.low, r.high INTO low, high
    FROM s3db._listing_range(list_objects.bucket_id, list_objects.key, prefix, delimiter, start_after) r;
    IF high IS NULL THEN
        outcome := 'wrong_s3db';
        key := NULL;
        RETURN NEXT;
        RETURN;
    END IF;
    outcome := 'ok';

    -- A plain range scan is ten times as fast as recursion, so use it up to the first common prefix.
    IF delimiter <> '' THEN
        SELECT s3db._common_prefix(page.key, prefix, delimiter) INTO first_folder
        FROM (SELECT o.key FROM s3db.objects o
              WHERE o.bucket_id = list_objects.bucket_id AND o.key >= low AND o.key < high
              ORDER BY o.key LIMIT room) page
        WHERE s3db._common_prefix(page.key, prefix, delimiter) IS NOT NULL
        ORDER BY page.key LIMIT 1;
    END IF;
    RETURN QUERY
    SELECT o.key, list_objects.outcome, false, o.size, o.etag, o.last_modified, o.owner_id, NULL::text
    FROM s3db.objects o
    WHERE o.bucket_id = list_objects.bucket_id AND o.key >= low AND o.key < coalesce(first_folder, high)
    ORDER BY o.key LIMIT room;
    GET DIAGNOSTICS listed = ROW_COUNT;
    room := room - listed;

    -- From there each entry costs one index descent, however many keys lie under it.
    IF first_folder IS NOT NULL THEN
        RETURN QUERY
        WITH RECURSIVE entry (key, is_prefix, size, etag, last_modified, owner_id, ordinal) AS (
            SELECT first_folder, true, NULL::bigint, NULL::text, NULL::timestamptz, NULL::uuid, 1
            UNION ALL
            SELECT coalesce(o.folder, o.key), o.folder IS NOT NULL,
                   CASE WHEN o.folder IS NULL THEN o.size END, CASE WHEN o.folder IS NULL THEN o.etag END,
                   CASE WHEN o.folder IS NULL THEN o.last_modified END, CASE WHEN o.folder IS NULL THEN o.owner_id END,
                   e.ordinal + 1
            FROM entry e, LATERAL (
                SELECT o.key, s3db._common_prefix(o.key, prefix, delimiter) AS folder, o.size, o.etag, o.last_modified, o.owner_id
                FROM s3db.objects o
                WHERE o.bucket_id = list_objects.bucket_id AND o.key > CASE WHEN e.is_prefix THEN e.key || above_all ELSE e.key END
                ORDER BY o.key LIMIT 1) o
            -- The upper bound stands out here, as a descent tests its conditions on a whole index page.
            WHERE e.ordinal < room AND o.key < high
        )
        SELECT e.key, list_objects.outcome, e.is_prefix, e.size, e.etag, e.last_modified, e.owner_id, NULL::text FROM entry e;
        GET DIAGNOSTICS listed = ROW_COUNT;
        room := room - listed;
    END IF;

    IF room > 0 AND s3db._resume_at(low, high, prefix) IS NOT NULL THEN
        -- The chunk's last key may be in a folder that goes on beyond the chunk.
        resume_at := s3db._resume_at(coalesce((
            SELECT s3db._after_entry(o.key, prefix, delimiter) FROM s3db.objects o
            WHERE o.bucket_id = list_objects.bucket_id AND o.key >= low AND o.key < high
            ORDER BY o.key DESC LIMIT 1), low), high, prefix);
    END IF;
    IF resume_at IS NOT NULL THEN
        key := NULL;
        RETURN NEXT;
    END IF;
END $$;

COMMENT ON FUNCTION s3db.list_objects IS
'Lists the current objects and common prefixes of the chunk that holds key, from key on. The first
call passes the greater of prefix and start_after as key; a last row with resume_at gives the next.';
