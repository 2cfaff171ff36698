-- name: ReAttach :many
SELECT r.tenant_shard_id::text AS shard_id, coalesce(r.generation, 0)::bigint AS generation, r.mode::text AS mode,
    r.stripe_size::bigint AS stripe_size, r.config::jsonb AS config, r.timelines::jsonb AS timelines
FROM control.re_attach(@node_id) r;

-- name: Validate :many
SELECT v.tenant_shard_id::text AS shard_id, v.valid::boolean AS valid, (SELECT control.is_deletion_paused())::boolean AS deletion_paused
FROM control.validate(@shard_ids::text[], @generations::bigint[]) v;

-- name: Renew :one
SELECT r.new_generation::bigint AS generation, r.timelines::jsonb AS timelines FROM control.renew(@shard_id, @generation) r;

-- name: Routes :many
SELECT r.shard_number::integer AS shard_number, r.shard_count::integer AS shard_count, r.node_id::bigint AS node_id,
    r.url::text AS url, r.attached::boolean AS attached, r.available::boolean AS available
FROM control.routes(@tenant_id) r;
