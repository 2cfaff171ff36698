-- name: AccountsPage :many
SELECT * FROM s3meta.account_list a WHERE a.name > @after::text ORDER BY a.name LIMIT @max_accounts::integer;

-- name: UsageOfBucket :one
SELECT * FROM s3meta.bucket_usage u WHERE u.bucket_id = @bucket_id::bigint;

-- name: ChunkMapPage :many
SELECT * FROM s3meta.chunk_map m
WHERE m.bucket IN (SELECT u.bucket FROM s3meta.bucket_usage u WHERE u.bucket > @after::text ORDER BY u.bucket LIMIT @max_buckets::integer)
ORDER BY m.bucket, m.start_key;
