// Package gateway owns S3 over HTTP: it reads requests, moves their bytes and writes their answers.
//
// It keeps no state. A request is parsed, matched to exactly one operation, authenticated and
// authorized before its handler runs, and before any of its body is read. A body goes to the value
// store first; the one call to an s3db that follows is the only commit point.
package gateway

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/howdah-store/howdah/server/internal/account"
	"github.com/howdah-store/howdah/server/internal/blob"
	"github.com/howdah-store/howdah/server/internal/meta"
	"github.com/howdah-store/howdah/server/internal/objects"
	"github.com/howdah-store/howdah/server/internal/secret"
)

// Config is what an operator may set.
type Config struct {
	Domains []string `name:"domain" default:"localhost" help:"Host names under which BUCKET.NAME addresses a bucket."`
	Region  string   `default:"us-east-1" help:"The region that buckets report. Requests signed for any region are accepted."`
}

// Parts are what a gateway works with.
type Parts struct {
	Cluster  *meta.Cluster
	Blobs    blob.Store
	Accounts *account.Directory
	Keys     *secret.Keyring
}

// Gateway serves S3.
type Gateway struct {
	config     Config
	cluster    *meta.Cluster
	objects    *objects.Catalog
	blobs      blob.Store
	accounts   *account.Directory
	keys       *secret.Keyring
	operations map[route]*operation
}

// New returns a gateway over the parts.
func New(config Config, parts Parts) *Gateway {
	return &Gateway{
		config:     config,
		cluster:    parts.Cluster,
		objects:    objects.New(parts.Cluster),
		blobs:      parts.Blobs,
		accounts:   parts.Accounts,
		keys:       parts.Keys,
		operations: indexOperations(),
	}
}

// Handler answers every method and path, as S3 picks an operation by more than a router looks at.
func (g *Gateway) Handler() http.Handler {
	e := echo.New()
	e.RouteNotFound("/*", func(c echo.Context) error {
		r := newRequest(c.Response().Writer, c.Request())
		if err := g.serve(r); err != nil {
			r.writeError(err)
		}
		return nil
	})
	return e
}

func (g *Gateway) serve(r *request) error {
	if err := r.parseTarget(g.config.Domains); err != nil {
		return err
	}
	op, err := g.findOperation(r)
	if err != nil {
		return err
	}
	// The bucket is looked up first because errors need its CORS headers too. That it is missing is
	// told only after the signature is checked.
	var bucketErr error
	if op.needsBucket() {
		if r.bucket, bucketErr = g.cluster.Bucket(r.Context(), r.bucketName); bucketErr == nil {
			g.addCORSHeaders(r)
		}
	}
	if op.needsAuthentication() {
		err = g.authenticate(r)
	}
	if err := cmp.Or(err, refuseUnkeptPromises(r.Header), bucketErr); err != nil {
		return err
	}
	if op.action != "" {
		if err := g.authorize(r, op.action); err != nil {
			return err
		}
	}
	return op.handle(g, r)
}
