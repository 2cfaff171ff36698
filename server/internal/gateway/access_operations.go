package gateway

import "net/http"

// accessOperations make and describe buckets, and say who may use them.
var accessOperations = append([]operation{
	{"ListBuckets", http.MethodGet, onService, "", false, "", (*Gateway).listBuckets},
	{"CreateBucket", http.MethodPut, onBucket, "", false, "", (*Gateway).createBucket},
	{"HeadBucket", http.MethodHead, onBucket, "", false, "s3:ListBucket", (*Gateway).headBucket},
	{"DeleteBucket", http.MethodDelete, onBucket, "", false, "s3:DeleteBucket", (*Gateway).deleteBucket},
	{"GetBucketLocation", http.MethodGet, onBucket, "location", false, "s3:GetBucketLocation", (*Gateway).getBucketLocation},

	{"GetBucketAcl", http.MethodGet, onBucket, "acl", false, "s3:GetBucketAcl", withAccess((*Gateway).getBucketACL)},
	{"PutBucketAcl", http.MethodPut, onBucket, "acl", false, "s3:PutBucketAcl", (*Gateway).putBucketACL},
	{"GetObjectAcl", http.MethodGet, onObject, "acl", false, "", withAccess((*Gateway).getObjectACL)},
	{"PutObjectAcl", http.MethodPut, onObject, "acl", false, "", withAccess((*Gateway).putObjectACL)},

	{"GetBucketPolicy", http.MethodGet, onBucket, "policy", false, "s3:GetBucketPolicy", withAccess((*Gateway).getBucketPolicy)},
	{"PutBucketPolicy", http.MethodPut, onBucket, "policy", false, "s3:PutBucketPolicy", (*Gateway).putBucketPolicy},
	{"DeleteBucketPolicy", http.MethodDelete, onBucket, "policy", false, "s3:DeleteBucketPolicy", (*Gateway).deleteBucketPolicy},
	{"GetBucketPolicyStatus", http.MethodGet, onBucket, "policyStatus", false, "s3:GetBucketPolicyStatus", withAccess((*Gateway).getBucketPolicyStatus)},

	{"GetBucketOwnershipControls", http.MethodGet, onBucket, "ownershipControls", false, "s3:GetBucketOwnershipControls", withAccess((*Gateway).getBucketOwnershipControls)},
	{"PutBucketOwnershipControls", http.MethodPut, onBucket, "ownershipControls", false, "s3:PutBucketOwnershipControls", (*Gateway).putBucketOwnershipControls},
	{"DeleteBucketOwnershipControls", http.MethodDelete, onBucket, "ownershipControls", false, "s3:PutBucketOwnershipControls", (*Gateway).deleteBucketOwnershipControls},

	{"GetPublicAccessBlock", http.MethodGet, onBucket, "publicAccessBlock", false, "s3:GetBucketPublicAccessBlock", withAccess((*Gateway).getPublicAccessBlock)},
	{"PutPublicAccessBlock", http.MethodPut, onBucket, "publicAccessBlock", false, "s3:PutBucketPublicAccessBlock", (*Gateway).putPublicAccessBlock},
	{"DeletePublicAccessBlock", http.MethodDelete, onBucket, "publicAccessBlock", false, "s3:PutBucketPublicAccessBlock", (*Gateway).deletePublicAccessBlock},

	{"GetBucketTagging", http.MethodGet, onBucket, "tagging", false, "s3:GetBucketTagging", (*Gateway).getBucketTagging},
	{"PutBucketTagging", http.MethodPut, onBucket, "tagging", false, "s3:PutBucketTagging", (*Gateway).putBucketTagging},
	{"DeleteBucketTagging", http.MethodDelete, onBucket, "tagging", false, "s3:PutBucketTagging", (*Gateway).deleteBucketTagging},

	{"GetBucketVersioning", http.MethodGet, onBucket, "versioning", false, "s3:GetBucketVersioning", (*Gateway).getBucketVersioning},
	{"PutBucketVersioning", http.MethodPut, onBucket, "versioning", false, "s3:PutBucketVersioning", (*Gateway).putBucketVersioning},
	{"GetObjectLockConfiguration", http.MethodGet, onBucket, "object-lock", false, "s3:GetBucketObjectLockConfiguration", (*Gateway).getObjectLockConfiguration},
	{"PutObjectLockConfiguration", http.MethodPut, onBucket, "object-lock", false, "s3:PutBucketObjectLockConfiguration", (*Gateway).putObjectLockConfiguration},
}, absentSettings...)
