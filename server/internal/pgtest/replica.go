package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/howdah-store/howdah/server/internal/postgres"
)

// NewReplica starts a streaming replica. The server is stopped while it is copied.
func (s *Server) NewReplica(t testing.TB) *Server {
	t.Helper()
	replica := &Server{config: s.config}
	replica.config.Dir = postgres.Dir(string(s.config.Dir) + "-replica")
	s.Stop()
	output, err := exec.CommandContext(t.Context(), "cp", "-Rp", string(s.config.Dir), string(replica.config.Dir)).CombinedOutput()
	require.NoError(t, err, "%s", output)
	s.Start(t)

	data := filepath.Join(string(replica.config.Dir), "data")
	settings, err := os.OpenFile(filepath.Join(data, "postgresql.auto.conf"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = fmt.Fprintf(settings, "primary_conninfo = '%s'\n", strings.ReplaceAll(s.config.Dir.ConnString("postgres"), "'", "''"))
	require.NoError(t, err)
	require.NoError(t, settings.Close())
	require.NoError(t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600))

	replica.Start(t)
	t.Cleanup(func() { require.NoError(t, replica.remove()) })
	return replica
}

// ConnString reaches this replica's copy of a database, as the superuser.
func (s *Server) ConnString(database *Database) string { return s.config.Dir.ConnString(database.Name) }
