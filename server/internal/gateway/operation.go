package gateway

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/howdah-store/howdah/server/internal/s3err"
)

// level is what a request's path names.
type level int

const (
	onService level = iota
	onBucket
	onObject
)

// operation is one of S3's operations.
type operation struct {
	name        string
	method      string
	level       level
	subresource string
	copies      bool   // The request has an x-amz-copy-source.
	action      string // Authorized before the handler runs. Empty if the handler sees to that.
	handle      func(*Gateway, *request) error
}

// route is all that picks an operation.
type route struct {
	method      string
	level       level
	subresource string
	copies      bool
}

func (op *operation) route() route { return route{op.method, op.level, op.subresource, op.copies} }

func (op *operation) needsBucket() bool {
	return op.level != onService && op.route() != route{method: http.MethodPut, level: onBucket}
}

// needsAuthentication is false for a preflight, which may carry the signature of another request,
// and for a form, whose signature is in its body.
func (op *operation) needsAuthentication() bool {
	return op.method != http.MethodOptions && op.route() != route{method: http.MethodPost, level: onBucket}
}

var objectOperations = []operation{
	{"PutObject", http.MethodPut, onObject, "", false, "s3:PutObject", (*Gateway).putObject},
	{"CopyObject", http.MethodPut, onObject, "", true, "s3:PutObject", (*Gateway).copyObject},
	{"GetObject", http.MethodGet, onObject, "", false, "", (*Gateway).getObject},
	{"HeadObject", http.MethodHead, onObject, "", false, "", (*Gateway).getObject},
	{"GetObjectAttributes", http.MethodGet, onObject, "attributes", false, "", (*Gateway).getObjectAttributes},
	{"DeleteObject", http.MethodDelete, onObject, "", false, "", (*Gateway).deleteObject},
	{"DeleteObjects", http.MethodPost, onBucket, "delete", false, "", (*Gateway).deleteObjects},

	{"ListObjects", http.MethodGet, onBucket, "", false, "s3:ListBucket", (*Gateway).listObjects},
	{"ListObjectVersions", http.MethodGet, onBucket, "versions", false, "s3:ListBucketVersions", (*Gateway).listObjectVersions},
	{"ListMultipartUploads", http.MethodGet, onBucket, "uploads", false, "s3:ListBucketMultipartUploads", (*Gateway).listMultipartUploads},

	{"CreateMultipartUpload", http.MethodPost, onObject, "uploads", false, "s3:PutObject", (*Gateway).createMultipartUpload},
	{"UploadPart", http.MethodPut, onObject, "uploadId", false, "s3:PutObject", (*Gateway).uploadPart},
	{"UploadPartCopy", http.MethodPut, onObject, "uploadId", true, "s3:PutObject", (*Gateway).uploadPartCopy},
	{"ListParts", http.MethodGet, onObject, "uploadId", false, "s3:ListMultipartUploadParts", (*Gateway).listParts},
	{"CompleteMultipartUpload", http.MethodPost, onObject, "uploadId", false, "s3:PutObject", (*Gateway).completeMultipartUpload},
	{"AbortMultipartUpload", http.MethodDelete, onObject, "uploadId", false, "s3:AbortMultipartUpload", (*Gateway).abortMultipartUpload},

	{"GetObjectTagging", http.MethodGet, onObject, "tagging", false, "", (*Gateway).getObjectTagging},
	{"PutObjectTagging", http.MethodPut, onObject, "tagging", false, "", (*Gateway).putObjectTagging},
	{"DeleteObjectTagging", http.MethodDelete, onObject, "tagging", false, "", (*Gateway).deleteObjectTagging},

	{"GetObjectRetention", http.MethodGet, onObject, "retention", false, "", (*Gateway).getObjectRetention},
	{"PutObjectRetention", http.MethodPut, onObject, "retention", false, "", (*Gateway).putObjectRetention},
	{"GetObjectLegalHold", http.MethodGet, onObject, "legal-hold", false, "", (*Gateway).getObjectLegalHold},
	{"PutObjectLegalHold", http.MethodPut, onObject, "legal-hold", false, "", (*Gateway).putObjectLegalHold},
}

func indexOperations() map[route]*operation {
	index := map[route]*operation{}
	for _, op := range slices.Concat(objectOperations, accessOperations, wireOperations) {
		index[op.route()] = &op
	}
	return index
}

// subresources are the query parameters that make a request another operation, built or not.
// Taking one for noise would let PUT ?tagging overwrite an object, or DELETE ?cors delete a bucket.
var subresources = strings.Fields(`abac accelerate acl analytics annotation attributes cors delete encryption
	intelligent-tiering inventory legal-hold lifecycle location logging metadataAnnotationTable metadataConfiguration
	metadataInventoryTable metadataJournalTable metadataTable metrics notification object-lock ownershipControls policy
	policyStatus publicAccessBlock renameObject replication requestPayment restore retention select session tagging
	torrent uploadId uploads versioning versions website`)

func (g *Gateway) findOperation(r *request) (*operation, error) {
	wanted := route{method: r.Method, level: onService}
	if r.key != "" {
		wanted.level = onObject
		wanted.copies = r.Method == http.MethodPut && r.Header["X-Amz-Copy-Source"] != nil
	} else if r.bucketName != "" {
		wanted.level = onBucket
	}
	// A preflight carries the query of the request that it asks about.
	if r.Method != http.MethodOptions {
		wanted.subresource = subresourceOf(r)
	}
	if op, built := g.operations[wanted]; built {
		return op, nil
	}
	if wanted.subresource != "" {
		return nil, s3err.NotImplemented.Errorf("%s with ?%s is not implemented.", r.Method, wanted.subresource)
	}
	return nil, s3err.MethodNotAllowed.Errorf("%s is not allowed on this resource.", r.Method)
}

// subresourceOf joins the request's subresources, so that two together match no operation.
func subresourceOf(r *request) string {
	changes := r.Method == http.MethodPut || r.Method == http.MethodDelete
	var found []string
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		// AWS keeps adding subresources, so a change with any bare parameter may be one of those.
		mayBeNew := changes && r.query.Get(name) == "" && !carriesHeader(name)
		if mayBeNew || slices.Contains(subresources, name) {
			found = append(found, name)
		}
	}
	if changes && found == nil && r.query.Has("partNumber") {
		return "partNumber"
	}
	return strings.Join(found, "&")
}

// carriesHeader reports whether a presigned URL uses the parameter in place of a header.
func carriesHeader(name string) bool { return strings.HasPrefix(strings.ToLower(name), "x-amz-") }

// refuseUnkeptPromises refuses headers that would change what an operation means if they were obeyed.
func refuseUnkeptPromises(header http.Header) error {
	for _, name := range []string{
		"X-Amz-Write-Offset-Bytes", "X-Amz-If-Match-Size", "X-Amz-If-Match-Last-Modified-Time",
		"X-Amz-If-Match-Initiated-Time", "X-Amz-Object-Lock-Event-Hold",
	} {
		if header[name] != nil {
			return s3err.NotImplemented.Errorf("The header %s is not implemented.", strings.ToLower(name))
		}
	}
	return nil
}
