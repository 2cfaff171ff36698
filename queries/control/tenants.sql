-- name: CreateAccountTenant :exec
SELECT control.create_account_tenant(@tenant_id, @timeline_id);

-- name: DeleteAccountTenant :exec
SELECT control.delete_account_tenant(@tenant_id);

-- name: CreateTenant :many
SELECT * FROM control.create_tenant(@tenant_id, @shard_count, @stripe_size, @placement, @secondaries, @config, sqlc.narg(generation));

-- name: DeleteTenant :exec
SELECT control.delete_tenant(@tenant_id);

-- name: DropTenant :exec
SELECT control.drop_tenant(@tenant_id);

-- name: ImportTenant :many
SELECT * FROM control.import_tenant(
    @tenant_id, @shard_ids::text[], @generations::bigint[], @stripe_size, @timeline_ids::uuid[],
    @log_keeper_ids::bigint[], @log_timeline_ids::uuid[], @log_fences::bigint[]);

-- name: ConfigureTenant :exec
SELECT control.configure_tenant(@tenant_id, @config, @patch);

-- name: ConfigureLocation :many
SELECT * FROM control.configure_location(@tenant_id, @mode, sqlc.narg(generation), @shard_count, @stripe_size, @config);

-- name: SetTenantPolicy :exec
SELECT control.set_tenant_policy(@tenant_id, sqlc.narg(placement), @secondaries, sqlc.narg(scheduling));

-- name: DescribeTenant :many
SELECT * FROM control.describe_tenant(@tenant_id);

-- name: ListTenants :many
SELECT * FROM control.list_tenants(sqlc.narg(start_after), @max_tenants);

-- name: TenantLocations :many
SELECT * FROM control.location_status l WHERE l.tenant_id = ANY (@tenant_ids::uuid[]);

-- name: Attachments :many
SELECT a.shard_id::text AS shard_id, a.url::text AS url, a.generation::bigint AS generation, a.latest::boolean AS latest
FROM control.attachments(@tenant_id) a;

-- name: RequireGenerations :exec
SELECT control.require_generations(@tenant_id, @generations::bigint[]);

-- name: SecondaryLocations :many
SELECT l.shard_id::text AS shard_id, l.url::text AS url FROM control.secondary_locations(@tenant_id) l;

-- name: SplitTenant :exec
SELECT control.split_tenant(@tenant_id, @shard_count, sqlc.narg(stripe_size));

-- name: SplitResult :many
SELECT s::text AS shard_id FROM control.split_result(@tenant_id, @shard_count) s;

-- name: CreateTimeline :exec
SELECT control.create_timeline(@tenant_id, @timeline_id);

-- name: DeleteTimeline :exec
SELECT control.delete_timeline(@tenant_id, @timeline_id);

-- name: DescribeTimeline :one
SELECT * FROM control.describe_timeline(@tenant_id, @timeline_id);

-- name: TimelineExists :one
SELECT control.timeline_exists(@tenant_id, @timeline_id);

-- name: ChangeKeepers :exec
SELECT control.change_keepers(@tenant_id, @timeline_id, @keeper_ids::bigint[]);

-- name: AbandonKeepers :exec
SELECT control.abandon_keepers(@tenant_id, @timeline_id, @lost_keeper_ids::bigint[], @accept_loss);
