-- name: CheckCounters :many
SELECT r.start_key::text AS start_key, coalesce(r.end_key, '')::text AS end_key, coalesce(r.flaw, '')::text AS flaw
FROM s3db.check_counters(bucket_id => @bucket_id::bigint, key => @key::text) r;

-- name: CheckBodies :many
SELECT coalesce(r.key, '')::text AS key, r.sequence::bigint AS sequence, r.upload_id::text AS upload_id,
       r.part_number::integer AS part_number, r.is_border::boolean AS is_border,
       coalesce(r.version_id, '')::text AS version_id, r.blob_id::bytea AS blob_id, coalesce(r.size, 0)::bigint AS size,
       coalesce(r.etag, '')::text AS etag, coalesce(r.checksum_algorithm, '')::text AS checksum_algorithm,
       r.checksum::bytea AS checksum, r.encryption::bytea AS encryption, coalesce(r.flaw, '')::text AS flaw
FROM s3db.check_bodies(
    bucket_id => @bucket_id::bigint, key => @key::text, max_rows => @max_rows::integer,
    sequence => @sequence::bigint, upload_id => @upload_id::text, part_number => @part_number::integer) r;

-- name: BlobIsUsed :many
SELECT s3db.blob_is_used(bucket_id => @bucket_id::bigint, key => @key::text, blob_id => @blob_id::bytea)::boolean;

-- name: QueuedBlobs :many
SELECT s3db.queued_blobs(blob_ids => @blob_ids::bytea[])::bytea;
