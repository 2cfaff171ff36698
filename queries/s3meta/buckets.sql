-- name: FindBucket :one
SELECT * FROM s3meta.find_bucket(bucket => @bucket::text);

-- name: FindBucketByID :one
SELECT * FROM s3meta.find_bucket_by_id(bucket_id => @bucket_id::bigint);

-- name: ListBuckets :many
SELECT b.name, b.created_at FROM s3meta.list_buckets(
    account_id => @account_id::uuid, prefix => @prefix::text, start_after => @start_after::text,
    max_buckets => @max_buckets::integer) b;

-- name: ListChunks :many
SELECT c.start_key, c.s3db FROM s3meta.list_chunks(bucket_id => @bucket_id::bigint) c;

-- name: PrepareCreateBucket :one
SELECT s3meta.prepare_create_bucket(
    bucket => @bucket::text, account_id => @account_id::uuid, timeline_id => @timeline_id::uuid,
    object_lock => @object_lock::boolean)::text;

-- name: FinishOperation :exec
SELECT s3meta.finish_operation(operation => @operation::text);

-- name: DeleteBucket :exec
CALL s3meta.delete_bucket(bucket => @bucket::text, expected_id => @expected_id::bigint);

-- name: SetVersioning :exec
CALL s3meta.set_versioning(bucket => @bucket::text, state => @state::s3meta.versioning, expected_id => @expected_id::bigint);

-- name: SetObjectLock :exec
CALL s3meta.set_object_lock(
    bucket => @bucket::text, mode => sqlc.narg(mode)::s3meta.lock_mode, days => sqlc.narg(days)::integer,
    years => sqlc.narg(years)::integer, expected_id => @expected_id::bigint);
