-- Passes over the buckets that have lifecycle rules. Ages change only at midnight UTC, so a
-- bucket needs one pass a day, and one when its rules change.

CREATE VIEW s3meta.lifecycle_progress AS
SELECT b.name AS bucket, b.id AS bucket_id, l.due_at, l.started_at, l.resume_key, l.finished_at, l.removed, l.error
FROM s3meta.lifecycles l JOIN s3meta.buckets b ON b.id = l.bucket_id;

COMMENT ON VIEW s3meta.lifecycle_progress IS
'For each bucket with lifecycle rules: when its next turn is due, where a pass under way has come to,
when the last one finished, how much the rules have removed, and why the last turn failed.';

CREATE FUNCTION s3meta._expire_batch(INOUT pass s3meta.lifecycles, at timestamptz, max_entries integer)
LANGUAGE plpgsql SET datestyle = ISO AS $$
DECLARE
    scope text COLLATE "C";
    rules text;
    batch record;
BEGIN
    -- Keys that no rule's prefix covers are skipped, not read. Of the prefixes that are not yet
    -- behind us, the least is also the shortest that covers the next key.
    SELECT min(coalesce(r.prefix, '')) INTO scope FROM s3meta.lifecycle_rules r
    WHERE r.bucket_id = pass.bucket_id AND r.is_enabled
      AND (starts_with(pass.resume_key, coalesce(r.prefix, '')) OR r.prefix > pass.resume_key);
    IF scope IS NULL THEN
        pass.resume_key := NULL;
        RETURN;
    END IF;
    pass.resume_key := greatest(pass.resume_key, scope);

    -- The fields of s3db.lifecycle_rule.
    SELECT array_agg(ROW(r.prefix, r.tags, r.larger_than, r.smaller_than, r.expire_days, r.expire_on,
        r.expire_lone_markers, r.noncurrent_days, r.keep_noncurrent, r.abort_upload_days))::text
    INTO rules FROM s3meta.lifecycle_rules r
    WHERE r.bucket_id = pass.bucket_id AND r.is_enabled AND starts_with(coalesce(r.prefix, ''), scope);

    SELECT remote.* INTO STRICT batch
    FROM s3meta._chunk_of(pass.bucket_id, pass.resume_key) c,
    public.dblink(s3meta._link(c.s3db), format('SELECT * FROM s3db.expire(%L, %L, %L, %L, %L, %L, %L)',
        pass.bucket_id, pass.resume_key, pass.resume_place, scope, rules, at, max_entries))
        remote (outcome text, removed integer, resume_key text, resume_place text);

    IF batch.outcome = 'ok' THEN
        pass.removed := pass.removed + batch.removed;
        pass.resume_key := batch.resume_key;
        pass.resume_place := batch.resume_place;
    ELSE
        -- The chunk is being split or moved.
        pass.due_at := at + interval '1 second';
    END IF;
END $$;

COMMENT ON FUNCTION s3meta._expire_batch IS
'Has an s3db apply the rules to the next batch of a pass, and returns the pass moved on. Its resume_key
is null at the end, and its due_at later if it must wait.';

CREATE FUNCTION s3meta.advance_lifecycle(
    at timestamptz DEFAULT now(), max_entries integer DEFAULT 1000, OUT bucket text, OUT removed bigint, OUT error text)
RETURNS SETOF record
LANGUAGE plpgsql AS $$
DECLARE
    batches_per_turn constant integer := 10;
    pass s3meta.lifecycles;
    removed_before bigint;
BEGIN
    -- The lock makes a change of rules wait for this turn, so no batch runs under rules that are gone.
    SELECT l.* INTO pass FROM s3meta.lifecycles l WHERE l.due_at <= at ORDER BY l.due_at LIMIT 1 FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    removed_before := pass.removed;
    pass.started_at := coalesce(pass.started_at, at);
    pass.due_at := at; -- Behind the other buckets that are waiting.

    PERFORM s3meta._hang_up();
    BEGIN
        FOR batch IN 1 .. batches_per_turn LOOP
            pass := s3meta._expire_batch(pass, at, max_entries);
            EXIT WHEN pass.resume_key IS NULL OR pass.due_at > at;
        END LOOP;
    EXCEPTION WHEN OTHERS THEN
        error := SQLERRM;
        pass.due_at := at + interval '1 minute';
    END;
    PERFORM s3meta._hang_up();

    IF pass.resume_key IS NULL THEN
        pass.due_at := date_trunc('day', pass.started_at, 'UTC') + interval '24 hours';
        pass.finished_at := at;
        pass.started_at := NULL;
        pass.resume_key := '';
        pass.resume_place := '';
    END IF;
    UPDATE s3meta.lifecycles l
    SET (due_at, started_at, resume_key, resume_place, finished_at, removed, error)
      = (pass.due_at, pass.started_at, pass.resume_key, pass.resume_place, pass.finished_at, pass.removed, advance_lifecycle.error)
    WHERE l.bucket_id = pass.bucket_id;

    SELECT b.name, pass.removed - removed_before INTO bucket, removed FROM s3meta.buckets b WHERE b.id = pass.bucket_id;
    RETURN NEXT;
END $$;

COMMENT ON FUNCTION s3meta.advance_lifecycle IS
'Robot: gives the bucket that has waited longest a turn of up to ten batches, and returns what it
removed; no row if no bucket is due. Each batch commits on its s3db, and a rollback here does not undo
it. A time in the future removes now what would expire by then, except what object lock protects.';
