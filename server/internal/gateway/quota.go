package gateway

import "github.com/howdah-store/howdah/gen/s3meta"

// admitWrite refuses a write for which the bucket, or its owner's account, has no room. A body of
// unknown size is admitted while there is any.
func (g *Gateway) admitWrite(r *request, size int64) error {
	ctx, size := r.Context(), max(size, 0)
	access, err := accessSetting.Get(ctx, r.bucket)
	if err == nil && access.HasQuota {
		err = r.bucket.S3meta().CheckBucketQuota(ctx, s3meta.CheckBucketQuotaParams{BucketID: r.bucket.ID, Bytes: size})
	}
	if err != nil {
		return err
	}
	return g.accounts.CheckQuota(ctx, r.bucket.Account, size)
}
