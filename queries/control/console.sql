-- name: NodeShardsPage :many
SELECT l.tenant_shard_id, l.tenant_id, l.intent, l.confirmed, s.generation, s.stuck, s.last_error
FROM control.location_status l JOIN control.shard_status s ON s.tenant_shard_id = l.tenant_shard_id
WHERE l.node_id = @node_id AND l.tenant_shard_id > @after::text
ORDER BY l.tenant_shard_id LIMIT @max_shards::integer;

-- name: WorkByKind :many
SELECT w.kind, count(*) AS tasks, count(*) FILTER (WHERE w.running) AS running, count(*) FILTER (WHERE w.stuck) AS stuck,
       max(w.last_error)::text AS an_error
FROM control.work w GROUP BY w.kind ORDER BY w.kind;
