-- name: AddCorsRule :exec
SELECT s3meta.add_cors_rule(
    bucket => sqlc.arg(bucket)::text, expected_id => sqlc.arg(bucket_id)::bigint, id => sqlc.narg(id)::text,
    origins => sqlc.arg(origins)::text[], methods => sqlc.arg(methods)::text[], headers => sqlc.arg(headers)::text[],
    expose_headers => sqlc.arg(expose_headers)::text[], max_age_seconds => sqlc.narg(max_age_seconds)::integer);

-- name: DeleteCorsRules :exec
SELECT s3meta.delete_cors_rules(bucket => sqlc.arg(bucket)::text, expected_id => sqlc.arg(bucket_id)::bigint);

-- name: CorsRulesOf :many
SELECT * FROM s3meta.cors_rules_of(sqlc.arg(bucket_id)::bigint);
