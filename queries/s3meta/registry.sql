-- name: JoinCluster :exec
SELECT s3meta.join_cluster(number => @number::integer, conninfos => @conninfos::text[]);

-- name: AddS3db :exec
SELECT s3meta.add_s3db(
    number => @number::integer, conninfo => @conninfo::text, replica_conninfo => sqlc.narg(replica_conninfo)::text);

-- name: ListS3dbs :many
SELECT d.number, d.conninfo FROM s3meta.list_s3dbs() d;

-- name: ListS3metas :many
SELECT m.number, m.is_self FROM s3meta.list_s3metas() m;

-- name: DrainS3db :exec
SELECT s3meta.drain_s3db(number => @number::integer, is_draining => @is_draining::boolean);

-- name: RemoveS3db :exec
SELECT s3meta.remove_s3db(number => @number::integer, is_lost => @is_lost::boolean);
