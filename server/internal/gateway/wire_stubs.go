package gateway

import (
	"net/http"

	"github.com/howdah-store/howdah/server/internal/meta"
	"github.com/howdah-store/howdah/server/internal/objects"
	"github.com/howdah-store/howdah/server/internal/sse"
)

var wireOperations []operation

func (g *Gateway) newKey(*request, http.Header) (*sse.Key, error)                 { return nil, nil }
func (g *Gateway) openKey(*request, []byte) (*sse.Key, error)                     { return nil, nil }
func (g *Gateway) openUploadKey(*request, []byte) (*sse.Key, error)               { return nil, nil }
func (g *Gateway) openSourceKey(*request, *meta.Bucket, []byte) (*sse.Key, error) { return nil, nil }
func (g *Gateway) confirmUploadKey(*request, []byte, bool) error                  { return nil }
func (g *Gateway) addCORSHeaders(*request)                                        {}
func (g *Gateway) addExpiration(*request, *objects.Object)                        {}
