-- name: ListObjects :one
-- One row of arrays, since sending and scanning a row for each entry would take a fifth of a page's
-- time. The last four have nothing for a common prefix.
SELECT coalesce(min(r.outcome), 'ok')::s3db.outcome AS outcome,
       coalesce(min(r.resume_at), '')::text AS resume_at,
       (array_agg(r.key) FILTER (WHERE r.key IS NOT NULL))::text[] AS keys,
       (array_agg(r.is_prefix) FILTER (WHERE r.key IS NOT NULL))::boolean[] AS are_prefixes,
       (array_agg(r.size) FILTER (WHERE NOT r.is_prefix))::bigint[] AS sizes,
       (array_agg(coalesce(r.etag, '')) FILTER (WHERE NOT r.is_prefix))::text[] AS etags,
       (array_agg(r.last_modified) FILTER (WHERE NOT r.is_prefix))::timestamptz[] AS last_modifieds,
       (array_agg(r.owner_id) FILTER (WHERE NOT r.is_prefix))::uuid[] AS owner_ids
FROM s3db.list_objects(
    bucket_id => @bucket_id::bigint, key => @key::text, prefix => @prefix::text, delimiter => @delimiter::text,
    start_after => @start_after::text, max_keys => @max_keys::integer) r;

-- name: ListVersions :many
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.resume_at, '')::text AS resume_at,
       coalesce(r.key, '')::text AS key,
       coalesce(r.is_prefix, false)::boolean AS is_prefix,
       coalesce(r.size, 0)::bigint AS size,
       coalesce(r.etag, '')::text AS etag,
       coalesce(r.last_modified, 'epoch')::timestamptz AS last_modified,
       r.owner_id::uuid AS owner_id,
       coalesce(r.version_id, '')::text AS version_id,
       coalesce(r.marker, '')::text AS marker,
       coalesce(r.is_latest, false)::boolean AS is_latest,
       coalesce(r.is_delete_marker, false)::boolean AS is_delete_marker
FROM s3db.list_versions(
    bucket_id => @bucket_id::bigint, key => @key::text, prefix => @prefix::text, delimiter => @delimiter::text,
    start_after => @start_after::text, after_version => sqlc.narg(after_version)::text, max_keys => @max_keys::integer) r;

-- name: ListUploads :many
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.resume_at, '')::text AS resume_at,
       coalesce(r.key, '')::text AS key,
       coalesce(r.is_prefix, false)::boolean AS is_prefix,
       coalesce(r.upload_id, '')::text AS upload_id,
       coalesce(r.initiated_at, 'epoch')::timestamptz AS initiated_at,
       r.owner_id::uuid AS owner_id,
       coalesce(r.checksum_algorithm, '')::text AS checksum_algorithm,
       coalesce(r.checksum_is_composite, false)::boolean AS checksum_is_composite
FROM s3db.list_uploads(
    bucket_id => @bucket_id::bigint, key => @key::text, prefix => @prefix::text, delimiter => @delimiter::text,
    start_after => @start_after::text, after_upload => sqlc.narg(after_upload)::text, max_keys => @max_keys::integer) r;
