-- name: RegisterNode :exec
SELECT control.register_node(
    @node_id, @zone, @http_host, @http_port, sqlc.narg(https_port), @pg_host, @pg_port, sqlc.narg(grpc_host), sqlc.narg(grpc_port), @may_move);

-- name: Nodes :many
SELECT * FROM control.node_status n WHERE NOT n.deleted ORDER BY n.id;

-- name: Tombstones :many
SELECT * FROM control.node_status n WHERE n.deleted ORDER BY n.id;

-- name: DescribeNode :one
SELECT * FROM control.describe_node(@node_id);

-- name: NodeLocations :many
SELECT * FROM control.location_status l WHERE l.node_id = @node_id ORDER BY l.tenant_shard_id;

-- name: AnyNodeURL :one
SELECT u::text AS url FROM control.any_node_url() u;

-- name: ConfigureNode :exec
SELECT control.configure_node(@node_id, sqlc.narg(availability), sqlc.narg(scheduling));

-- name: DrainNode :exec
SELECT control.drain_node(@node_id);

-- name: FillNode :exec
SELECT control.fill_node(@node_id);

-- name: DeleteNode :exec
SELECT control.delete_node(@node_id, @force);

-- name: CancelOperation :exec
SELECT control.cancel_operation(@node_id, @policy);

-- name: DeleteNodeNow :exec
SELECT control.delete_node_now(@node_id);

-- name: DropNode :exec
SELECT control.drop_node(@node_id);

-- name: RemoveTombstone :exec
SELECT control.remove_tombstone(@node_id);

-- name: RegisterKeeper :exec
SELECT control.register_keeper(@keeper_id, @zone, @host, @port, @database, @region, @version, @http_port, sqlc.narg(https_port));

-- name: Keepers :many
SELECT * FROM control.keeper_status k ORDER BY k.id;

-- name: DescribeKeeper :one
SELECT * FROM control.describe_keeper(@keeper_id);

-- name: SetKeeperPolicy :exec
SELECT control.set_keeper_policy(@keeper_id, @scheduling);

-- name: ReplaceKeeper :one
SELECT r.moving::bigint AS moving, r.skipped::bigint AS skipped FROM control.replace_keeper(@keeper_id) r;
