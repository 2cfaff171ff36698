-- name: SplitChunk :exec
CALL s3meta.split_chunk(bucket => @bucket::text, at_key => @at_key::text);

-- name: MergeChunks :exec
CALL s3meta.merge_chunks(bucket => @bucket::text, at_key => @at_key::text);

-- name: MoveChunk :exec
CALL s3meta.move_chunk(bucket => @bucket::text, key => @key::text, to_s3db => @to_s3db::integer);
