package gateway

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/howdah-store/howdah/server/internal/s3err"
)

const (
	// maxHeadBytes bounds the request line and all headers.
	maxHeadBytes = 64 << 10
	// keepAliveTime is above that of the SDKs' pools, so that they are the ones to close.
	keepAliveTime = 2 * time.Minute
)

var errTooManyConnections = s3err.SlowDown.Errorf("The gateway has too many connections. Slow down.")

// Server serves Handler within the limits that only a server can keep: on connections, and on a
// request's head.
func (g *Gateway) Server() *http.Server {
	open := &connections{limit: g.config.MaxConnections}
	return &http.Server{
		Handler:           g.Handler(),
		MaxHeaderBytes:    maxHeadBytes,
		ReadHeaderTimeout: g.config.ClientTimeout,
		IdleTimeout:       keepAliveTime,
		ConnContext:       open.accept,
		ConnState:         open.track,
	}
}

// connections counts the open ones. Past the limit, as many again get one SlowDown; the rest are
// closed unread.
type connections struct {
	limit int64
	count atomic.Int64
}

type surplusKey struct{}

func (c *connections) accept(ctx context.Context, conn net.Conn) context.Context {
	count := c.count.Add(1)
	if c.limit <= 0 || count <= c.limit {
		return ctx
	}
	if count-c.limit > c.limit {
		conn.Close()
	}
	return context.WithValue(ctx, surplusKey{}, true)
}

func (c *connections) track(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		c.count.Add(-1)
	}
}

func (r *request) refuseSurplusConnection() error {
	if r.Context().Value(surplusKey{}) == nil {
		return nil
	}
	r.setHeader("Connection", "close")
	return errTooManyConnections
}
