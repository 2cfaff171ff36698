// Package schema owns what is installed in a database, and how it gets there.
//
// Tables come from numbered migrations, which run once. Code (functions, procedures, views) is
// replaced as a whole, in one transaction, whenever its files differ from those last installed.
// The record of both is kept in each database, in the schema "howdah".
package schema

import (
	"context"
	"fmt"
	"io/fs"
	"path"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/tern/v2/migrate"

	"github.com/howdah-store/howdah"
)

// Kind is a kind of database.
type Kind string

// The kinds of database.
const (
	Control Kind = "control"
	Keeper  Kind = "keeper"
	S3Meta  Kind = "s3meta"
	S3DB    Kind = "s3db"
	Router  Kind = "router"
)

// Kinds lists every kind of database.
var Kinds = []Kind{Control, Keeper, S3Meta, S3DB, Router}

// CodeDir is the directory of the repository that holds the kind's code.
func (k Kind) CodeDir() string {
	if k == Router {
		return "plproxy"
	}
	return path.Join("sql", string(k))
}

func (k Kind) migrationDir() string { return path.Join("migrations", string(k)) }

// installLock is the advisory lock that makes installers take turns: "howdah" in ASCII.
const installLock = 0x686f77646168

const createRecord = `
CREATE SCHEMA IF NOT EXISTS howdah;
CREATE TABLE IF NOT EXISTS howdah.installed (
    kind text PRIMARY KEY,
    checksum text NOT NULL DEFAULT '',
    drop_code text NOT NULL DEFAULT ''
);
GRANT USAGE ON SCHEMA howdah TO PUBLIC;
GRANT SELECT ON howdah.installed TO PUBLIC`

// Install brings a database to this binary's schema. It is safe to repeat, to interrupt and to run
// from several processes at once. It refuses a database of another kind or of a newer release.
func Install(ctx context.Context, connString string, kind Kind) error {
	return install(ctx, howdah.SQL, connString, kind)
}

func install(ctx context.Context, files fs.FS, connString string, kind Kind) error {
	conn, err := pgx.Connect(ctx, connString)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // Also releases the lock.

	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock($1)", installLock); err != nil {
		return err
	}
	installed, err := claim(ctx, conn, kind)
	if err != nil {
		return err
	}
	wanted, err := checksum(files, kind)
	if err != nil || installed == wanted {
		return err
	}
	if err := migrateTables(ctx, conn, files, kind); err != nil {
		return fmt.Errorf("migrate %s: %w", kind, err)
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		return replaceCode(ctx, tx, files, kind, wanted)
	})
}

// claim marks an empty database as being of the kind, and returns the checksum of what it holds.
func claim(ctx context.Context, conn *pgx.Conn, kind Kind) (string, error) {
	if _, err := conn.Exec(ctx, createRecord); err != nil {
		return "", err
	}
	const mark = "INSERT INTO howdah.installed (kind) SELECT $1 WHERE NOT EXISTS (SELECT FROM howdah.installed)"
	if _, err := conn.Exec(ctx, mark, kind); err != nil {
		return "", err
	}
	return installedChecksum(ctx, conn, kind)
}

func installedChecksum(ctx context.Context, conn *pgx.Conn, kind Kind) (string, error) {
	var found Kind
	var sum string
	if err := conn.QueryRow(ctx, "SELECT kind, checksum FROM howdah.installed").Scan(&found, &sum); err != nil {
		return "", err
	}
	if found != kind {
		return "", fmt.Errorf("database %q is of kind %s, not %s", conn.Config().Database, found, kind)
	}
	return sum, nil
}

func migrateTables(ctx context.Context, conn *pgx.Conn, files fs.FS, kind Kind) error {
	if found, err := sqlFiles(files, kind.migrationDir()); err != nil || len(found) == 0 {
		return err
	}
	migrations, err := fs.Sub(files, kind.migrationDir())
	if err != nil {
		return err
	}
	migrator, err := migrate.NewMigrator(ctx, conn, "howdah.schema_version")
	if err != nil {
		return err
	}
	if err := migrator.LoadMigrations(migrations); err != nil {
		return err
	}
	version, err := migrator.GetCurrentVersion(ctx)
	if err != nil {
		return err
	}
	if known := len(migrator.Migrations); int(version) > known {
		return fmt.Errorf("database %q has schema version %d and this howdah knows only %d: run a newer howdah",
			conn.Config().Database, version, known)
	}
	return migrator.Migrate(ctx)
}
