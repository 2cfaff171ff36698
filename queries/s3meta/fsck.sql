-- name: SuspectBuckets :many
SELECT s3meta.suspect_buckets()::bigint;

-- name: CheckChunks :many
SELECT coalesce(r.bucket, '')::text AS bucket, r.start_key::text AS start_key, coalesce(r.end_key, '')::text AS end_key,
       r.flaw::text AS flaw
FROM s3meta.check_chunks(bucket_id => @bucket_id::bigint) r;

-- name: BucketsToCheck :many
SELECT r.id::bigint AS id, r.name::text AS name, r.account_id::uuid AS account_id
FROM s3meta.buckets_to_check(
    only_bucket => nullif(@only_bucket::text, ''), after_id => @after_id::bigint, max_buckets => @max_buckets::integer) r;

-- name: BytesToCheck :one
SELECT s3meta.bytes_to_check(only_bucket => nullif(@only_bucket::text, ''))::bigint;
