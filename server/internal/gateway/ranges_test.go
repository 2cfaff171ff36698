package gateway

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzRange(f *testing.F) {
	for _, header := range []string{"bytes=0-0", "bytes=5-", "bytes=-5", "bytes=-0", "bytes=9223372036854775807-", "bytes=-9223372036854775807", "bytes=1-2,4-5"} {
		f.Add(header, uint32(10))
	}
	f.Fuzz(func(t *testing.T, header string, size uint32) {
		if selection, understood := parseRange(header); understood {
			if wanted, err := clampRange(selection, int64(size)); err == nil {
				require.True(t, wanted.offset >= 0 && wanted.length > 0 && wanted.offset+wanted.length <= int64(size), "%+v", wanted)
			}
		}
	})
}
