package cli

import (
	"fmt"

	"github.com/alecthomas/kong"

	"footfall/internal/config"
	"footfall/internal/server"
)

// migrateCommand takes the settings of serve, in the same three ways.
type migrateCommand config.Serve

func (c *migrateCommand) BeforeResolve(ctx *kong.Context) error {
	return (*config.Serve)(c).BeforeResolve(ctx)
}

func (c *migrateCommand) Validate() error { return (*config.Serve)(c).ValidateMove() }

func (c *migrateCommand) Run(p *process) error {
	bar := newBar(p.stderr, -1)
	settings := (*config.Serve)(c)
	err := server.Migrate(p.ctx, settings, settings.Logger(p.stderr), func(copied, total int64) {
		bar.ChangeMax64(total)
		_ = bar.Set64(copied)
	})
	if _ = bar.Finish(); err != nil {
		return err
	}
	fmt.Fprintf(p.stdout, "The log in %s is in Kafka. Start footfall serve with the same --kafka settings.\n", c.Dir)
	return nil
}
