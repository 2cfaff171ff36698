package schema_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/howdah-store/howdah/server/internal/pgtest"
	"github.com/howdah-store/howdah/server/internal/schema"
)

var update = flag.Bool("update", false, "rewrite the files that are generated from the catalogs")

// TestGeneratedTwins checks that the router offers the s3dbs' functions as they now are.
func TestGeneratedTwins(t *testing.T) {
	t.Parallel()
	checkGenerated(t, "plproxy/20_twins.sql", schema.S3DB, "scripts/twins.sql")
}

func checkGenerated(t *testing.T, file string, kind schema.Kind, script string, arguments ...string) {
	t.Helper()
	psql := pgtest.New(t, kind).Psql(t, append(arguments, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only",
		"--set=ON_ERROR_STOP=1", "--file="+filepath.Join(repository, script))...)
	wanted, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", wanted)

	path := filepath.Join(repository, file)
	if *update {
		require.NoError(t, os.WriteFile(path, wanted, 0o600))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(wanted), string(stored), "%s is stale: run make generate", file)
}
