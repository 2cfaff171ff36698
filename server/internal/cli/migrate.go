package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/howdah-store/howdah/server/internal/schema"
)

type migrateCommand struct {
	Control []string `sep:"none" placeholder:"CONNINFO" help:"The control database."`
	Keeper  []string `sep:"none" placeholder:"CONNINFO" help:"A keeper."`
	S3DB    []string `name:"s3db" sep:"none" placeholder:"CONNINFO" help:"An s3db."`
	S3Meta  []string `name:"s3meta" sep:"none" placeholder:"CONNINFO" help:"An s3meta."`
	Router  []string `sep:"none" placeholder:"CONNINFO" help:"A router."`
}

func (migrateCommand) Help() string {
	return `Connect as a superuser to databases that exist. Each flag may be repeated, and so may the command.

	howdah migrate --control postgres://db1/control --keeper postgres://db2/keeper --keeper postgres://db3/keeper`
}

func (c migrateCommand) Run(ctx context.Context) error {
	given := map[schema.Kind][]string{
		schema.Control: c.Control, schema.Keeper: c.Keeper, schema.S3DB: c.S3DB, schema.S3Meta: c.S3Meta, schema.Router: c.Router,
	}
	done := 0
	for _, kind := range schema.Kinds {
		for i, connString := range given[kind] {
			if err := schema.Install(ctx, connString, kind); err != nil {
				return fmt.Errorf("%s %d: %w", kind, i+1, err)
			}
			fmt.Printf("%s %d is up to date\n", kind, i+1)
			done++
		}
	}
	if done == 0 {
		return errors.New("no database is named: give --control, --keeper, --s3db, --s3meta or --router")
	}
	return nil
}
