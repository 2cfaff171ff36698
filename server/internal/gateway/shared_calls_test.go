package gateway_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Concurrent requests share calls to the s3db. Each must get its own row, and a bad one must never
// get as far as the call, where it would fail the others.
func TestConcurrentRequestsKeepToThemselves(t *testing.T) {
	t.Parallel()
	_, client, bucket := setUp(t)
	var clients sync.WaitGroup
	for n := range 32 {
		clients.Go(func() {
			target := fmt.Sprintf("/%s/%d", *bucket, n)
			for round := range 5 {
				text := fmt.Sprintf(`"%d" => \%d`, n, round) + strings.Repeat("!", n)
				assert.Equal(t, 200, client.Send(t, "PUT", target, text, "X-Amz-Meta-Text", text).Status)
				assert.Equal(t, 200, client.Send(t, "PUT", "/"+*bucket+"/hot", text).Status)

				halves := client.Send(t, "PUT", target, "", "Content-Type", "a\xC3", "Cache-Control", "\xA9")
				assert.Contains(t, halves.Body, "content headers must be UTF-8")
				assert.Equal(t, "PreconditionFailed", client.Send(t, "DELETE", target, "", "If-Match", `""`).Code())

				read := client.Send(t, "GET", target, "")
				assert.Equal(t, []string{text, text}, []string{read.Body, read.Header.Get("X-Amz-Meta-Text")})
			}
		})
	}
	clients.Wait()
}
