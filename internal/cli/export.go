package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"footfall/consumer/export"
	"footfall/internal/client"
	"footfall/internal/units"
)

type exportCommand struct {
	To       string         `required:"" env:"FOOTFALL_EXPORT_TO" placeholder:"URL" help:"A folder, s3://bucket/prefix or postgres://user@host/database."`
	Format   string         `placeholder:"NAME" help:"For files: parquet (the default), csv or ndjson."`
	Topics   []string       `aliases:"topic" placeholder:"TOPIC" help:"Only these topics (default: every activity topic, and _sessions)."`
	Follow   bool           `help:"Go on with new events until stopped."`
	Interval units.Duration `placeholder:"DURATION" help:"How often --follow writes (default: 5m for files, 5s for PostgreSQL)."`
	SkipGaps bool           `help:"Go on past events that were deleted or damaged before they were exported."`
	Remote
}

func (c *exportCommand) sink() export.Config {
	return export.Config{To: c.To, Format: c.Format, Topics: c.Topics, Interval: c.Interval, SkipGaps: c.SkipGaps}
}

func (c *exportCommand) Validate() error { return c.sink().Validate() }

func (c *exportCommand) Run(p *process) error {
	sink := c.sink()
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(200 << 20) // collect early: what is live is well under this
	}
	return c.call(func(server *client.Client) error {
		// A wrong address or token should fail now, also with --follow.
		if _, err := server.Topics(p.ctx); err != nil {
			return err
		}
		screen := p.stderr
		if c.Follow {
			screen = io.Discard
		}
		bar := newBar(screen, -1)
		var exported int64
		err := export.Run(p.ctx, server, sink, export.Options{
			Follow: c.Follow, Logger: p.logger(),
			Committed: func(rows int64) { exported += rows },
			Progress: func(done, total int64) {
				if total > 0 && total != bar.GetMax64() {
					bar.ChangeMax64(total)
				}
				_ = bar.Set64(done)
			},
		})
		_ = bar.Finish()
		if c.Follow && errors.Is(err, context.Canceled) {
			return nil
		} else if err == nil {
			fmt.Fprintf(p.stdout, "%d events exported; %s is up to date\n", exported, sink.Destination())
		}
		return err
	})
}
