-- name: Orphans :many
SELECT o.tenant_id::uuid AS tenant_id, coalesce(o.timeline_id, '00000000000000000000000000000000')::uuid AS timeline_id, (o.timeline_id IS NULL)::boolean AS whole_tenant
FROM control.orphans(@tenant_ids::uuid[], @timeline_tenant_ids::uuid[], @timeline_ids::uuid[]) o;
