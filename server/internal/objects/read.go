package objects

import (
	"context"

	"github.com/howdah-store/howdah/gen/s3db"
	"github.com/howdah-store/howdah/server/internal/checksum"
	"github.com/howdah-store/howdah/server/internal/id"
	"github.com/howdah-store/howdah/server/internal/meta"
)

// Selection says which bytes of an object the caller means to read. The zero value is none.
type Selection struct {
	First      *int64 // Negative counts from the end.
	Last       *int64 // Inclusive. Nil is the end.
	PartNumber int32
}

// Piece is a blob and its place in an object.
type Piece struct {
	Blob   id.Blob
	Offset int64
	Size   int64
}

// Found is an object with the pieces that hold the selected bytes, in order.
type Found struct {
	Object

	Pieces       []Piece
	PartChecksum checksum.Value // Of the part that was selected by number.
}

// Get finds a version of a key, or the latest if versionID is empty.
func (c *Catalog) Get(ctx context.Context, bucket *meta.Bucket, key, versionID string, selection Selection) (*Found, error) {
	row, err := call(ctx, c, bucket, key, func(q *s3db.Queries) (s3db.GetObjectRow, s3db.S3dbOutcome, error) {
		row, err := q.GetObject(ctx, s3db.GetObjectParams{
			BucketID: bucket.ID, Key: key, VersionID: orNull(versionID),
			FirstByte: selection.First, LastByte: selection.Last, PartNumber: orNull(selection.PartNumber),
		})
		return row, row.Outcome, err
	})
	if row.Outcome == s3db.S3dbOutcomeDeleteMarker {
		if versionID == "" {
			err = refusals[s3db.S3dbOutcomeNoSuchKey]
		}
		return nil, &DeleteMarkerError{VersionID: row.VersionID, LastModified: row.LastModified, refusal: err}
	}
	if err != nil {
		return nil, err
	}

	algorithm := checksum.Algorithm(row.ChecksumAlgorithm)
	found := &Found{
		Object: Object{
			Key: key, VersionID: row.VersionID, IsLatest: row.IsLatest,
			Size: row.Size, ETag: row.Etag, LastModified: row.LastModified,
			Checksum:     checksum.Value{Algorithm: algorithm, Sum: row.Checksum},
			ChecksumType: checksumType(row.ChecksumAlgorithm, row.ChecksumIsComposite),
			UploadID:     row.UploadID, PartsCount: row.PartsCount,
			Description: Description{
				Owner: id.Tenant(row.OwnerID), Grants: row.Grants, ContentType: row.ContentType,
				Headers: fromHstore(row.Headers), Metadata: fromHstore(row.Metadata), Tags: fromHstore(row.Tags),
				Encryption: row.Encryption,
				Lock:       Lock{Retention{row.LockMode, row.RetainUntil}, row.LegalHold},
			},
		},
		Pieces:       make([]Piece, len(row.BlobIds)),
		PartChecksum: checksum.Value{Algorithm: algorithm, Sum: row.PartChecksum},
	}
	for i, raw := range row.BlobIds {
		piece := &found.Pieces[i]
		piece.Offset, piece.Size = row.BlobOffsets[i], row.BlobSizes[i]
		if piece.Size == 0 {
			continue
		}
		if piece.Blob, err = id.BlobFromBytes(raw); err != nil {
			return nil, err
		}
	}
	return found, nil
}
