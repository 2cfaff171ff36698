package gateway

import (
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/howdah-store/howdah/server/internal/checksum"
	"github.com/howdah-store/howdah/server/internal/s3err"
	"github.com/howdah-store/howdah/server/internal/signature"
)

const (
	// maxXMLBytes has room for a batch delete of 1,000 longest keys, escaped.
	maxXMLBytes = 8 << 20
	// idleTimeout is how long a client may neither send nor take a byte.
	idleTimeout = time.Minute
)

// payload opens the request's body, decoded and checked against its signature. Nothing is read yet.
func (r *request) payload() (*signature.Payload, error) {
	// net/http sends no 100 for an empty body, and the AWS CLI then stalls on its next upload.
	if r.ContentLength == 0 && strings.EqualFold(r.Header.Get("Expect"), "100-continue") {
		r.w.WriteHeader(http.StatusContinue)
	}
	// net/http looks at the type of the original's body when it decides whether to drain it.
	watched := *r.Request
	watched.Body = &impatientBody{ReadCloser: r.Body, connection: http.NewResponseController(r.w)}
	return signature.Body(&watched, r.claim)
}

// readBody reads a small body whole, and checks it against every digest that the request gives.
func (r *request) readBody(limit int64) ([]byte, error) {
	expected, err := checksum.Expect(r.Header)
	if err != nil {
		return nil, err
	}
	return r.readExpected(limit, expected)
}

func (r *request) readExpected(limit int64, expected checksum.Expected) ([]byte, error) {
	payload, err := r.payload()
	if err != nil {
		return nil, err
	}
	if payload.Size <= limit {
		body, err := io.ReadAll(io.LimitReader(checksum.NewReader(payload, expected), limit+1))
		if int64(len(body)) <= limit {
			return body, err
		}
	}
	return nil, s3err.MaxMessageLengthExceeded.Errorf("The body may have at most %d bytes.", limit)
}

// readXML reads the body into a struct.
func (r *request) readXML(into any) error {
	body, err := r.readBody(maxXMLBytes)
	if err != nil {
		return err
	}
	return decodeXML(body, into)
}

func decodeXML(body []byte, into any) error {
	err := xml.Unmarshal(body, into)
	switch {
	case errors.Is(err, io.EOF):
		return s3err.MalformedXML.Errorf("The body holds no XML element.")
	case err != nil:
		return s3err.MalformedXML.Errorf("The body is not the XML that this operation takes: %v.", err)
	}
	return nil
}

// impatientBody fails a read that waits too long, but puts no limit on the whole body's time.
type impatientBody struct {
	io.ReadCloser

	connection *http.ResponseController
}

func (b *impatientBody) Read(p []byte) (int, error) {
	if err := b.connection.SetReadDeadline(time.Now().Add(idleTimeout)); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, s3err.RequestTimeout.Errorf("No byte of the body arrived for %s.", idleTimeout)
	}
	// A deadline left standing would cancel the request while it commits. Clearing it fails only on
	// a closed connection, which the next read reports.
	_ = b.connection.SetReadDeadline(time.Time{})
	return n, err
}
