-- name: ChunkMap :many
SELECT * FROM s3meta.chunk_map m WHERE m.bucket = @bucket::text OR @bucket::text = '';

-- name: BucketUsage :many
SELECT * FROM s3meta.bucket_usage u ORDER BY u.bucket;

-- name: Balance :many
SELECT * FROM s3meta.balance;

-- name: Robots :many
SELECT * FROM s3meta.robots;

-- name: Problems :many
SELECT p.severity::text AS severity, p.problem::text AS problem, p.advice::text AS advice FROM s3meta.problems() p;
