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
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	replica := &Server{config: s.config}
	replica.config.Dir = postgres.Dir(dir)
	s.Stop()
	output, err := exec.CommandContext(t.Context(), "cp", "-Rp", string(s.config.Dir)+"/.", dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	s.Start(t)

	data := filepath.Join(dir, "data")
	settings, err := os.OpenFile(filepath.Join(data, "postgresql.auto.conf"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = fmt.Fprintf(settings, "primary_conninfo = '%s'\n", strings.ReplaceAll(s.config.Dir.ConnString("postgres"), "'", "''"))
	require.NoError(t, err)
	require.NoError(t, settings.Close())
	require.NoError(t, os.WriteFile(filepath.Join(data, "standby.signal"), nil, 0o600))

	replica.Start(t)
	t.Cleanup(func() { replica.Remove(t) })
	return replica
}

// Promote makes a replica a primary.
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	require.NoError(t, s.exec(t.Context(), "SELECT pg_promote()"))
}

// Remove crashes the server and deletes its files.
func (s *Server) Remove(t testing.TB) {
	t.Helper()
	require.NoError(t, s.remove())
}

// ConnString reaches this replica's copy of a database, as the superuser.
func (s *Server) ConnString(database *Database) string { return s.config.Dir.ConnString(database.Name) }
