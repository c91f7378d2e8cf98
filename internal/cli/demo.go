package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"footfall/api/tokens"
	"footfall/consumer/export"
	"footfall/internal/client"
	"footfall/internal/config"
	"footfall/internal/demo"
	"footfall/internal/server"
	"footfall/internal/units"
	"footfall/logstore"
	"footfall/logstore/disk"
)

const (
	freeLoopbackPort = "127.0.0.1:0"
	orderTopic       = "purchase"
)

type demoCommand struct {
	Days        int    `default:"60" help:"Days of history to make up, at most 120."`
	AdminListen string `placeholder:"ADDR" default:"127.0.0.1:0" help:"Where the console listens (default: a free loopback port)."`
}

func (c *demoCommand) Validate() error {
	if c.Days < 0 || c.Days > 120 {
		return fmt.Errorf("--days is %d: use 0 to 120", c.Days)
	}
	return nil
}

// Run takes no setting from the environment, so that a demo on a production
// machine reaches none of its storage.
func (c *demoCommand) Run(p *process) error {
	var settings config.Serve
	if err := kong.ApplyDefaults(&settings); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "footfall-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	settings.Dir, settings.Listen, settings.AdminListen = dir, freeLoopbackPort, c.AdminListen
	settings.AdminToken, settings.LogLevel, settings.JournalBytes = tokens.NewSecret(), slog.LevelWarn, 32<<20
	// The history's visits end at once, and a longer live one is merged from its records.
	settings.SessionTimeout = units.Duration(2 * time.Second)
	settings.Exports = []export.Config{{
		Name: "orders", To: filepath.Join(dir, "lake"), Topics: []string{orderTopic}, Interval: units.Duration(10 * time.Second),
	}}
	// An export warns of a topic that is not there when it starts.
	log, err := disk.Open(dir, disk.Options{Defaults: settings.TopicDefaults(), JournalBytes: int64(settings.JournalBytes), Logger: settings.Logger(p.stderr)})
	if err != nil {
		return err
	}
	if err := errors.Join(log.CreateTopics(p.ctx, logstore.TopicConfig{}, orderTopic), log.Close()); err != nil {
		return err
	}

	open, stop := signal.NotifyContext(p.ctx, syscall.SIGHUP) // closing the terminal cleans up too
	defer stop()
	parts, ctx := errgroup.WithContext(open)
	parts.Go(func() error {
		return server.Run(ctx, &settings, server.Options{
			Version: version(), OpenAPI: p.openAPI, Logger: settings.Logger(p.stderr), Stdout: io.Discard,
			Serving: func(running config.Running) {
				parts.Go(func() error { return c.visit(ctx, p, running, settings.AdminToken) })
			},
		})
	})
	if err := parts.Wait(); open.Err() == nil {
		return err
	}
	return nil
}

// visit opens the shop and sends its visitors, until ctx ends.
func (c *demoCommand) visit(ctx context.Context, p *process, running config.Running, token string) error {
	socket, err := net.Listen("tcp", freeLoopbackPort)
	if err != nil {
		return err
	}
	shop := &http.Server{Handler: demo.Shop(running.PublicURL), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = shop.Serve(socket) }() // until Close
	defer shop.Close()

	admin, err := client.New(running.AdminURL, token)
	if err != nil {
		return err
	}
	defer admin.Close()
	visitors := demo.NewVisitors(c.Days, func(ctx context.Context, lines []byte) error {
		_, err := admin.Send(ctx, lines, true)
		return err
	})
	fmt.Fprintf(p.stderr, "Making up %d days of a shop's traffic...\n", c.Days)
	if err := visitors.History(ctx); err != nil {
		return err
	}
	// One bad event, to show where those go.
	if _, err := admin.Send(ctx, []byte(`{"url":"https://shop.example/cart","title":"An event without a type"}`), true); err != nil {
		return err
	}
	fmt.Fprintf(p.stdout, `
  Console  %s/#token=%s
  Shop     http://%s/

The first link signs you in. Ctrl-C stops the demo and deletes its data.
`, running.AdminURL, token, socket.Addr())
	return visitors.Live(ctx)
}
