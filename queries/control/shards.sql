-- name: Shard :one
SELECT * FROM control.shards s WHERE s.tenant_shard_id = @shard_id;

-- name: MigrateShard :exec
SELECT control.migrate_shard(
    @shard_id, @node_id, sqlc.narg(origin_node_id), @override_scheduler, @prewarm, sqlc.narg(warmup_timeout), sqlc.narg(download_timeout));

-- name: MigrateSecondary :exec
SELECT control.migrate_secondary(@shard_id, @node_id);

-- name: CancelReconcile :exec
SELECT control.cancel_reconcile(@shard_id);

-- name: SetPreferredZones :many
SELECT s::text AS shard_id FROM control.set_preferred_zones(@shard_ids::text[], @zones::text[]) s ORDER BY 1;

-- name: AttachHook :one
SELECT coalesce(control.attach_hook(@shard_id::text, sqlc.narg(node_id)::bigint, sqlc.narg(generation_override)::bigint, @config::jsonb), 0)::bigint AS generation;

-- name: ReconcileAll :one
SELECT control.reconcile_all();

-- name: Inconsistencies :many
SELECT i::text AS problem FROM control.inconsistencies() i LIMIT 20;

-- name: ReportMetadataHealth :exec
SELECT control.report_metadata_health(@healthy_shard_ids::text[], @unhealthy_shard_ids::text[]);

-- name: UnhealthyShards :many
SELECT h.tenant_shard_id FROM control.metadata_health h WHERE NOT h.healthy ORDER BY 1;

-- name: OutdatedHealth :many
SELECT * FROM control.metadata_health h WHERE h.scrubbed_at < now() - @not_scrubbed_for::interval ORDER BY 1;
