CREATE VIEW s3db.health AS
SELECT (SELECT count(*) FROM s3db.chunks) AS chunks,
       (SELECT count(*) FROM s3db.ranges r WHERE r.state = 'marked') AS ranges_to_purge,
       (SELECT count(*) FROM s3db.counter_deltas) AS unfolded_deltas,
       count(*) AS queued_blobs,
       now() - min(q.queued_at) AS oldest_queued
FROM s3db.delete_queue q;

COMMENT ON VIEW s3db.health IS 'One row: this s3db''s chunks, and the work that waits for robots.';
