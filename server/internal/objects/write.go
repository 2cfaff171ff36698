package objects

import (
	"context"

	"github.com/howdah-store/howdah/gen/s3db"
	"github.com/howdah-store/howdah/server/internal/meta"
)

// Deletion names a key, or one version of it, to delete.
type Deletion struct {
	Key       string
	VersionID string
	IfMatch   string
}

// Deleted says what became of a Deletion.
type Deleted struct {
	VersionID      string // Of the version that was removed, or of the delete marker that was added.
	IsDeleteMarker bool
	Refusal        error
}

// Delete deletes each item, and returns their results in the same order.
func (c *Catalog) Delete(ctx context.Context, bucket *meta.Bucket, items []Deletion, bypassGovernance bool) ([]Deleted, error) {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	results := make([]Deleted, len(items))
	err := c.cluster.CallBatch(ctx, bucket, keys, func(q *s3db.Queries, indexes []int) ([]s3db.S3dbOutcome, error) {
		params := s3db.DeleteObjectsParams{BucketID: bucket.ID, BypassGovernance: bypassGovernance}
		for _, i := range indexes {
			params.Keys = append(params.Keys, items[i].Key)
			params.VersionIds = append(params.VersionIds, items[i].VersionID)
			params.IfMatches = append(params.IfMatches, items[i].IfMatch)
		}
		rows, err := q.DeleteObjects(ctx, params)
		outcomes := make([]s3db.S3dbOutcome, len(rows))
		for n, row := range rows {
			outcomes[n] = row.Outcome
			results[indexes[n]] = Deleted{row.VersionID, row.IsDeleteMarker, refusals[row.Outcome]}
		}
		return outcomes, err
	})
	return results, err
}

// SetTags replaces the tags of a version, and returns its id.
func (c *Catalog) SetTags(ctx context.Context, bucket *meta.Bucket, key, versionID string, tags map[string]string) (string, error) {
	return call(ctx, c, bucket, key, func(q *s3db.Queries) (string, s3db.S3dbOutcome, error) {
		row, err := q.SetObjectTags(ctx, s3db.SetObjectTagsParams{
			BucketID: bucket.ID, Key: key, VersionID: orNull(versionID), Tags: toHstore(tags),
		})
		return row.VersionID, row.Outcome, err
	})
}

// SetGrants replaces the ACL of a version, and returns its id.
func (c *Catalog) SetGrants(ctx context.Context, bucket *meta.Bucket, key, versionID string, grants []string) (string, error) {
	return call(ctx, c, bucket, key, func(q *s3db.Queries) (string, s3db.S3dbOutcome, error) {
		row, err := q.SetObjectGrants(ctx, s3db.SetObjectGrantsParams{
			BucketID: bucket.ID, Key: key, VersionID: orNull(versionID), Grants: grants,
		})
		return row.VersionID, row.Outcome, err
	})
}

// SetRetention replaces the retention of a version, and returns its id.
func (c *Catalog) SetRetention(
	ctx context.Context, bucket *meta.Bucket, key, versionID string, retention Retention, bypassGovernance bool,
) (string, error) {
	return call(ctx, c, bucket, key, func(q *s3db.Queries) (string, s3db.S3dbOutcome, error) {
		row, err := q.SetRetention(ctx, s3db.SetRetentionParams{
			BucketID: bucket.ID, Key: key, VersionID: orNull(versionID),
			LockMode: retention.modeColumn(), RetainUntil: retention.RetainUntil, BypassGovernance: bypassGovernance,
		})
		return row.VersionID, row.Outcome, err
	})
}

// SetLegalHold places or lifts the legal hold of a version, and returns its id.
func (c *Catalog) SetLegalHold(ctx context.Context, bucket *meta.Bucket, key, versionID string, held bool) (string, error) {
	return call(ctx, c, bucket, key, func(q *s3db.Queries) (string, s3db.S3dbOutcome, error) {
		row, err := q.SetLegalHold(ctx, s3db.SetLegalHoldParams{
			BucketID: bucket.ID, Key: key, VersionID: orNull(versionID), LegalHold: held,
		})
		return row.VersionID, row.Outcome, err
	})
}
