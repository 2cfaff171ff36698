-- name: PauseOperations :exec
SELECT s3meta.pause_operations(sqlc.narg(lease), @reason);

-- name: ResumeOperations :one
SELECT s3meta.resume_operations(@reason);

-- name: AccountTimelines :many
SELECT a.id, a.timeline_id, a.state = 'active' AS is_active FROM s3meta.account_list a;

-- name: RecoverAccounts :many
SELECT r::text AS loss FROM s3meta.recover_accounts(@tenant_ids::uuid[], @timeline_ids::uuid[]) r;

-- name: RebuildChunkMap :many
SELECT r::text AS loss FROM s3meta.rebuild_chunk_map(@account_ids::uuid[], @timeline_ids::uuid[]) r;

-- name: CountS3metas :one
SELECT count(*) FROM s3meta.list_s3metas();
