package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"footfall/internal/config"
	"footfall/internal/server"
)

type serveCommand config.Serve

// BeforeResolve and Validate are kong's hooks. Embedding the settings would
// have it call each twice.
func (c *serveCommand) BeforeResolve(ctx *kong.Context) error {
	return (*config.Serve)(c).BeforeResolve(ctx)
}

func (c *serveCommand) Validate() error { return (*config.Serve)(c).Validate() }

func (c *serveCommand) Run(p *process) error {
	tuneRuntime(p.ctx)
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	settings := (*config.Serve)(c)
	return server.Run(p.ctx, settings, server.Options{
		Version: version(), OpenAPI: p.openAPI, Logger: settings.Logger(p.stderr), Stdout: p.stdout, Reload: reload,
	})
}
