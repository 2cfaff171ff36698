-- Quotas are checked against counters that trail writes by a few seconds. That keeps writers from
-- queueing on one row, and lets a burst overshoot by what it writes in that time.

CREATE VIEW s3meta.local_account_usage AS
SELECT u.account_id, sum(u.objects)::bigint AS objects, sum(u.bytes)::bigint AS bytes
FROM s3meta.bucket_usage u GROUP BY u.account_id;

COMMENT ON VIEW s3meta.local_account_usage IS 'What each account stores in the buckets of this s3meta.';

CREATE FUNCTION s3meta.account_usage(account_ids uuid[])
RETURNS SETOF s3meta.local_account_usage
LANGUAGE sql STRICT AS $$
    SELECT a.id, coalesce(sum(u.objects), 0)::bigint, coalesce(sum(u.bytes), 0)::bigint
    FROM unnest(account_ids) a (id)
    LEFT JOIN (
        SELECT * FROM s3meta.local_account_usage l WHERE l.account_id = ANY (account_ids)
        UNION ALL
        SELECT r.* FROM s3meta._peers p,
            public.dblink(p.conninfo, format('SELECT * FROM s3meta.local_account_usage WHERE account_id = ANY (%L)', account_ids))
                r (account_id uuid, objects bigint, bytes bigint)
    ) u ON u.account_id = a.id
    GROUP BY a.id
$$;

COMMENT ON FUNCTION s3meta.account_usage IS 'What the accounts store, over all s3metas. Old versions count.';

CREATE FUNCTION s3meta.refresh_account_quotas(account_ids uuid[] DEFAULT NULL)
RETURNS bigint
LANGUAGE sql AS $$
    WITH changed AS (
        UPDATE s3meta.account_quotas q SET objects = u.objects, bytes = u.bytes
        FROM s3meta.account_usage(
            coalesce(account_ids, (SELECT array_agg(l.account_id) FROM s3meta.account_quotas l))) u
        WHERE q.account_id = u.account_id AND (q.objects, q.bytes) <> (u.objects, u.bytes)
        RETURNING q.account_id
    )
    SELECT count(*) FROM changed
$$;

COMMENT ON FUNCTION s3meta.refresh_account_quotas IS
'Copies usage to the quotas of these accounts, by default of all, and returns how many changed. A robot calls it.';

CREATE FUNCTION s3meta._check_quota_limits(max_bytes bigint, max_objects bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF max_bytes < 0 OR max_objects < 0 THEN
        RAISE 'a quota cannot be negative' USING ERRCODE = 'ZH002', HINT = 'Leave a limit out to have none.';
    END IF;
END $$;

COMMENT ON FUNCTION s3meta._check_quota_limits IS 'Refuses limits that mean nothing.';

CREATE FUNCTION s3meta.set_account_quota(account text, max_bytes bigint DEFAULT NULL, max_objects bigint DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    limited constant uuid := (s3meta._lock_account(account)).id;
BEGIN
    PERFORM s3meta._check_quota_limits(max_bytes, max_objects);
    IF max_bytes IS NULL AND max_objects IS NULL THEN
        DELETE FROM s3meta.account_quotas q WHERE q.account_id = limited;
    ELSE
        INSERT INTO s3meta.account_quotas (account_id, max_bytes, max_objects) VALUES (limited, max_bytes, max_objects)
        ON CONFLICT (account_id) DO UPDATE SET max_bytes = excluded.max_bytes, max_objects = excluded.max_objects;
        PERFORM s3meta.refresh_account_quotas(ARRAY[limited]);
    END IF;
    PERFORM pg_notify('howdah_account', limited::text);
END $$;

COMMENT ON FUNCTION s3meta.set_account_quota IS 'Replaces the limits on all buckets of an account together. NULL is no limit.';

CREATE FUNCTION s3meta.set_bucket_quota(bucket text, max_bytes bigint DEFAULT NULL, max_objects bigint DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    settings constant s3meta.bucket_access := s3meta._lock_bucket_access(bucket, NULL);
BEGIN
    PERFORM s3meta._check_quota_limits(max_bytes, max_objects);
    UPDATE s3meta.bucket_access a
    SET max_bytes = set_bucket_quota.max_bytes, max_objects = set_bucket_quota.max_objects
    WHERE a.bucket_id = settings.bucket_id;
END $$;

COMMENT ON FUNCTION s3meta.set_bucket_quota IS 'Replaces the limits on one bucket. NULL is no limit.';

CREATE FUNCTION s3meta._check_quota(holder text, unit text, wanted numeric, quota bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF wanted > quota THEN
        RAISE 'the % would hold % %, and its quota is %', holder, wanted, unit, quota
            USING ERRCODE = 'ZH110', HINT = 'Delete objects or old versions, or ask for a larger quota.';
    END IF;
END $$;

COMMENT ON FUNCTION s3meta._check_quota IS 'Raises ZH110 if a limit would be passed.';

CREATE FUNCTION s3meta.check_bucket_quota(bucket_id bigint, bytes bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM s3meta._check_quota('bucket', 'bytes', u.bytes::numeric + check_bucket_quota.bytes, a.max_bytes),
        s3meta._check_quota('bucket', 'objects', u.objects + 1, a.max_objects)
    FROM s3meta.bucket_access a
    JOIN s3meta.bucket_usage u ON u.bucket_id = a.bucket_id
    WHERE a.bucket_id = check_bucket_quota.bucket_id;
END $$;

COMMENT ON FUNCTION s3meta.check_bucket_quota IS 'Raises ZH110 unless the bucket has room for one more object of this size.';

CREATE FUNCTION s3meta.check_account_quota(account_id uuid, bytes bigint)
RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM s3meta._check_quota('account', 'bytes', q.bytes::numeric + check_account_quota.bytes, q.max_bytes),
        s3meta._check_quota('account', 'objects', q.objects + 1, q.max_objects)
    FROM s3meta.account_quotas q WHERE q.account_id = check_account_quota.account_id;
END $$;

COMMENT ON FUNCTION s3meta.check_account_quota IS 'Raises ZH110 unless the account has room for one more object of this size.';
