-- What is wrong with the metadata databases. control.problems does the same for the value store.

CREATE FUNCTION s3meta._s3db_problems(s3db integer) RETURNS TABLE (severity text, problem text, advice text)
LANGUAGE plpgsql AS $$
DECLARE
    reason text;
BEGIN
    RETURN QUERY
    SELECT 'failure', format('s3db %s has held a two-phase transaction since %s, and its writers wait', s3db, date_trunc('second', o.since)),
        'See that every s3meta and a controller are up, or call s3meta.resolve_transactions.'
    FROM public.dblink(s3meta._link(s3db),
        'SELECT min(prepared_at) FROM s3db.open_operations WHERE prepared_at < now() - interval ''1 min''') o (since timestamptz)
    WHERE o.since IS NOT NULL;

    RETURN QUERY
    SELECT 'warning', format('s3db %s has %s blobs to delete, some for over a day', s3db, h.blobs),
        'Their space is not freed. See that deletion is not paused, and that their nodes are up.'
    FROM public.dblink(s3meta._link(s3db), 'SELECT queued_blobs FROM s3db.health WHERE oldest_queued > ''1 day''') h (blobs bigint);
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS reason = PG_EXCEPTION_DETAIL;
    RETURN QUERY
    SELECT 'failure', format('s3db %s does not answer: %s', s3db, split_part(coalesce(nullif(reason, ''), SQLERRM), E'\n', 1)),
        'Its keys get 503. Start its server, or give its new address with: howdah s3db add';
END $$;

COMMENT ON FUNCTION s3meta._s3db_problems IS 'Asks one s3db what is overdue on it.';

CREATE FUNCTION s3meta.problems() RETURNS TABLE (severity text, problem text, advice text)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM s3meta._hang_up();
    RETURN QUERY SELECT p.* FROM s3meta.list_s3dbs() d, s3meta._s3db_problems(d.number) p;
    -- An s3db's trouble is most robots' too, and is best told once.
    IF NOT FOUND THEN
        RETURN QUERY
        SELECT 'warning', format('robot %s fails: %s', r.robot, r.error), 'It tries again by itself. The view s3meta.robots shows its last run.'
        FROM s3meta.robots r WHERE r.error IS NOT NULL;
    END IF;
    RETURN QUERY
    SELECT 'failure', 'no s3db takes new buckets', 'Add one with: howdah s3db add'
    WHERE NOT EXISTS (SELECT FROM s3meta.s3dbs d WHERE NOT d.is_draining);
    PERFORM s3meta._hang_up();
END $$;

COMMENT ON FUNCTION s3meta.problems IS
'Asks every s3db, and returns what howdah status reports of metadata: a ''failure'' stops some requests,
and a ''warning'' does not yet. No rows means all is well. Call it on the first s3meta.';
