-- name: ResolveTransactions :one
SELECT r.done::bigint AS done, coalesce(r.error, '')::text AS error FROM s3meta.resolve_transactions() r;

-- name: PublishCounters :one
SELECT r.done::bigint AS done, coalesce(r.error, '')::text AS error FROM s3meta.publish_counters() r;

-- name: PurgeMovedRows :one
SELECT r.done::bigint AS done, coalesce(r.error, '')::text AS error FROM s3meta.purge_moved_rows() r;

-- name: BloatedIndexes :many
SELECT s3meta.bloated_indexes()::text;

-- name: RecordRobotRun :exec
SELECT s3meta.record_robot_run(
    robot => @robot::text, started_at => @started_at::timestamptz, seconds => @seconds::double precision,
    result => @result::bigint, error => nullif(@error::text, ''));
