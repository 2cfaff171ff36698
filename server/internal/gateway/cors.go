package gateway

import (
	"encoding/xml"
	"net/http"

	"github.com/howdah-store/howdah/server/internal/cors"
	"github.com/howdah-store/howdah/server/internal/s3err"
)

const maxCORSBytes = 64 << 10

type corsDocument struct {
	XMLName xml.Name `xml:"CORSConfiguration"`
	xmlns
	cors.Configuration
}

func (g *Gateway) getCORS(r *request) error {
	rules, err := cors.Of(r.Context(), r.bucket)
	if err != nil {
		return err
	}
	if len(rules.Rules) == 0 {
		return s3err.NoSuchCORSConfiguration.Errorf("The bucket has no CORS rules.")
	}
	return r.writeXML(http.StatusOK, corsDocument{Configuration: rules})
}

func (g *Gateway) putCORS(r *request) error {
	body, err := r.readBody(maxCORSBytes)
	if err != nil {
		return err
	}
	var document corsDocument
	if err := decodeXML(body, &document); err != nil {
		return err
	}
	if len(document.Rules) == 0 {
		return s3err.MalformedXML.Errorf("CORSConfiguration has no CORSRule.")
	}
	if err := document.Store(r.Context(), g.cluster, r.bucket); err != nil {
		return err
	}
	return r.writeStatus(http.StatusOK)
}

func (g *Gateway) deleteCORS(r *request) error {
	if err := (cors.Configuration{}).Store(r.Context(), g.cluster, r.bucket); err != nil {
		return err
	}
	return r.writeStatus(http.StatusNoContent)
}

func (g *Gateway) preflight(r *request) error {
	rules, err := cors.Of(r.Context(), r.bucket)
	if err != nil {
		return err
	}
	if err := rules.Preflight(r.Request, r.w.Header()); err != nil {
		return err
	}
	return r.writeStatus(http.StatusOK)
}

// addCORSHeaders runs before anything can fail, since a page can read an error only if it has them.
// If the bucket cannot be loaded there are none, and the operation itself says why.
func (g *Gateway) addCORSHeaders(r *request) {
	if r.bucketName == "" || r.Method == http.MethodOptions {
		return
	}
	bucket, err := g.cluster.Bucket(r.Context(), r.bucketName)
	if err != nil {
		return
	}
	if rules, err := cors.Of(r.Context(), bucket); err == nil {
		rules.Annotate(r.Request, r.w.Header())
	}
}
