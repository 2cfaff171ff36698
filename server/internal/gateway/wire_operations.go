package gateway

import "net/http"

var wireOperations = []operation{
	{"GetBucketEncryption", http.MethodGet, onBucket, "encryption", false, "s3:GetEncryptionConfiguration", (*Gateway).getBucketEncryption},
	{"PutBucketEncryption", http.MethodPut, onBucket, "encryption", false, "s3:PutEncryptionConfiguration", (*Gateway).putBucketEncryption},
	{"DeleteBucketEncryption", http.MethodDelete, onBucket, "encryption", false, "s3:PutEncryptionConfiguration", (*Gateway).deleteBucketEncryption},

	{"GetBucketLifecycleConfiguration", http.MethodGet, onBucket, "lifecycle", false, "s3:GetLifecycleConfiguration", (*Gateway).getLifecycle},
	{"PutBucketLifecycleConfiguration", http.MethodPut, onBucket, "lifecycle", false, "s3:PutLifecycleConfiguration", (*Gateway).putLifecycle},
	{"DeleteBucketLifecycle", http.MethodDelete, onBucket, "lifecycle", false, "s3:PutLifecycleConfiguration", (*Gateway).deleteLifecycle},

	{"GetBucketCors", http.MethodGet, onBucket, "cors", false, "s3:GetBucketCORS", (*Gateway).getCORS},
	{"PutBucketCors", http.MethodPut, onBucket, "cors", false, "s3:PutBucketCORS", (*Gateway).putCORS},
	{"DeleteBucketCors", http.MethodDelete, onBucket, "cors", false, "s3:PutBucketCORS", (*Gateway).deleteCORS},
	{"Preflight", http.MethodOptions, onBucket, "", false, "", (*Gateway).preflight},
	{"Preflight", http.MethodOptions, onObject, "", false, "", (*Gateway).preflight},

	{"PostObject", http.MethodPost, onBucket, "", false, "", (*Gateway).postObject},
}
