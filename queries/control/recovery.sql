-- name: IsDeletionPaused :one
SELECT control.is_deletion_paused();

-- name: PauseDeletion :exec
SELECT control.pause_deletion(@lease::interval, @reason);

-- name: ExtendPause :exec
SELECT control.extend_pause(@lease, @reason);

-- name: ResumeDeletion :one
SELECT control.resume_deletion(@reason);

-- name: ClaimBackup :exec
SELECT control.claim_backup();

-- name: RequireRecovered :exec
SELECT control.require_recovered();

-- name: BeginRecovery :exec
SELECT control.begin_recovery();

-- name: RecoverKeeper :exec
SELECT control.recover_keeper(@keeper_id, @identity);

-- name: TenantIDs :many
SELECT DISTINCT s.tenant_id FROM control.shard_status s;

-- name: RecoverTenant :many
SELECT r::text AS loss FROM control.recover_tenant(
    @tenant_id, sqlc.narg(account_timeline_id),
    @index_shard_ids::text[], @index_timeline_ids::uuid[], @index_generations::bigint[], @marked_timeline_ids::uuid[],
    @log_keeper_ids::bigint[], @log_timeline_ids::uuid[], @log_fences::bigint[]) r;

-- name: WantedLogs :many
SELECT * FROM control.wanted_logs w WHERE w.tenant_id = @tenant_id;

-- name: FinishRecovery :exec
SELECT control.finish_recovery();

-- name: ReaddressCopy :exec
SELECT control.readdress_copy(@keeper_host, @keeper_port);
