-- name: PutObject :one
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.version_id, '')::text AS version_id,
       coalesce(r.last_modified, 'epoch')::timestamptz AS last_modified
FROM s3db.put_object(
    bucket_id => @bucket_id::bigint, key => @key::text, size => @size::bigint, etag => @etag::text,
    blob_id => @blob_id::bytea, written_at => @written_at::timestamptz,
    checksum_algorithm => @checksum_algorithm::text, checksum => @checksum::bytea,
    owner_id => @owner_id::uuid, grants => @grants::text[], content_type => @content_type::text,
    headers => @headers::hstore, metadata => @metadata::hstore, tags => @tags::hstore, encryption => @encryption::bytea,
    lock_mode => sqlc.narg(lock_mode)::s3db.lock_mode, retain_until => sqlc.narg(retain_until)::timestamptz,
    legal_hold => sqlc.narg(legal_hold)::boolean,
    if_match => @if_match::text[], if_none_match => @if_none_match::text[]) r;

-- name: PutObjects :many
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.version_id, '')::text AS version_id,
       coalesce(r.last_modified, 'epoch')::timestamptz AS last_modified
FROM s3db.put_objects(
    bucket_id => @bucket_id::bigint, keys => @keys::text[], sizes => @sizes::bigint[], etags => @etags::text[],
    blob_ids => @blob_ids::bytea[], written_ats => @written_ats::timestamptz[],
    checksum_algorithms => @checksum_algorithms::text[], checksums => @checksums::bytea[],
    owner_ids => @owner_ids::uuid[], content_types => @content_types::text[],
    headers => (@headers::text[])::hstore[], metadata => (@metadata::text[])::hstore[], encryptions => @encryptions::bytea[]) r;

-- name: GetObjects :many
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.version_id, '')::text AS version_id,
       coalesce(r.sequence, 0)::bigint AS sequence,
       coalesce(r.size, 0)::bigint AS size,
       coalesce(r.etag, '')::text AS etag,
       coalesce(r.last_modified, 'epoch')::timestamptz AS last_modified,
       coalesce(r.is_latest, false)::boolean AS is_latest,
       coalesce(r.parts_count, 0)::integer AS parts_count,
       coalesce(r.upload_id, '')::text AS upload_id,
       coalesce(r.checksum_algorithm, '')::text AS checksum_algorithm,
       r.checksum::bytea AS checksum,
       coalesce(r.checksum_is_composite, false)::boolean AS checksum_is_composite,
       r.owner_id::uuid AS owner_id,
       r.grants::text[] AS grants,
       coalesce(r.content_type, '')::text AS content_type,
       r.headers::hstore AS headers,
       r.metadata::hstore AS metadata,
       r.tags::hstore AS tags,
       r.encryption::bytea AS encryption,
       coalesce(r.lock_mode, '')::text AS lock_mode,
       coalesce(r.retain_until, 'epoch')::timestamptz AS retain_until,
       (r.legal_hold IS NOT NULL)::boolean AS has_legal_hold,
       coalesce(r.legal_hold, false)::boolean AS legal_hold,
       r.blob_id::bytea AS blob_id,
       r.part_blob_ids::bytea[] AS part_blob_ids,
       r.part_offsets::bigint[] AS part_offsets,
       r.part_sizes::bigint[] AS part_sizes,
       r.part_checksum::bytea AS part_checksum
FROM s3db.get_objects(
    bucket_id => @bucket_id::bigint, keys => @keys::text[], version_ids => @version_ids::text[],
    first_bytes => @first_bytes::bigint[], last_bytes => @last_bytes::bigint[], part_numbers => @part_numbers::integer[]) r;

-- name: DeleteObjects :many
SELECT r.outcome::s3db.outcome AS outcome,
       coalesce(r.version_id, '')::text AS version_id,
       r.is_delete_marker::boolean AS is_delete_marker
FROM s3db.delete_objects(
    bucket_id => @bucket_id::bigint, keys => @keys::text[], version_ids => @version_ids::text[],
    if_matches => @if_matches::text[], bypass_governance => @bypass_governance::boolean) r;

-- name: SetObjectTags :one
SELECT r.outcome::s3db.outcome AS outcome
FROM s3db.set_object_tags(
    bucket_id => @bucket_id::bigint, key => @key::text, version_id => @version_id::text, sequence => @sequence::bigint,
    tags => @tags::hstore) r;

-- name: SetObjectGrants :one
SELECT r.outcome::s3db.outcome AS outcome
FROM s3db.set_object_grants(
    bucket_id => @bucket_id::bigint, key => @key::text, version_id => @version_id::text, sequence => @sequence::bigint,
    grants => @grants::text[]) r;

-- name: SetRetention :one
SELECT r.outcome::s3db.outcome AS outcome
FROM s3db.set_retention(
    bucket_id => @bucket_id::bigint, key => @key::text, version_id => @version_id::text,
    lock_mode => sqlc.narg(lock_mode)::s3db.lock_mode, retain_until => sqlc.narg(retain_until)::timestamptz,
    bypass_governance => @bypass_governance::boolean) r;

-- name: SetLegalHold :one
SELECT r.outcome::s3db.outcome AS outcome
FROM s3db.set_legal_hold(
    bucket_id => @bucket_id::bigint, key => @key::text, version_id => @version_id::text,
    legal_hold => @legal_hold::boolean) r;
