package gateway

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"
)

// Each write wakes the client, so large ones are cheaper. But each must end within the client's
// timeout, so they grow only while it keeps up.
const (
	firstWriteBytes = 128 << 10
	maxWriteBytes   = 512 << 10
	slowWrite       = time.Second
)

var streamBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// stream sends content as the answer's body. It calls begin only once the first bytes are in hand,
// so that most failures can still be told as errors. After that, only a cut connection can tell.
func (r *request) stream(content io.Reader, length int64, begin func()) error {
	buffer := streamBuffers.Get().(*bytes.Buffer)
	defer streamBuffers.Put(buffer)
	read := func(limit int) ([]byte, error) {
		size := min(int64(limit), length)
		length -= size
		buffer.Grow(int(size))
		piece := buffer.AvailableBuffer()[:size]
		_, err := io.ReadFull(content, piece)
		return piece, err
	}

	piece, err := read(firstWriteBytes)
	if err != nil {
		return err
	}
	begin()
	for {
		began := time.Now()
		if r.send(piece) != nil || length == 0 {
			return nil
		}
		limit := firstWriteBytes
		if time.Since(began) < slowWrite {
			limit = min(2*len(piece), maxWriteBytes)
		}
		if piece, err = read(limit); err != nil {
			r.logFailure(err)
			panic(http.ErrAbortHandler)
		}
	}
}
