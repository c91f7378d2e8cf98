// Package cli is the footfall command line, one file a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"footfall/internal/config"
)

// Exit codes besides zero.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the server."`
	Demo    demoCommand    `cmd:"" help:"Run a throwaway server with a shop and made-up traffic."`
	Send    sendCommand    `cmd:"" help:"Backfill events from NDJSON files. A rerun doubles nothing."`
	Tail    tailCommand    `cmd:"" help:"Print a topic's events as they come."`
	Topics  topicsCommand  `cmd:"" help:"Inspect and manage topics."`
	Groups  groupsCommand  `cmd:"" help:"Inspect and manage consumer groups."`
	Tokens  tokensCommand  `cmd:"" help:"Inspect and manage tokens."`
	Export  exportCommand  `cmd:"" help:"Copy events to files, S3 or PostgreSQL, each once."`
	Verify  verifyCommand  `cmd:"" help:"Check every checksum of a data folder that is not in use."`
	Repair  repairCommand  `cmd:"" help:"Mend a damaged data folder, and keep the damaged files aside."`
	Backup  backupCommand  `cmd:"" help:"Write a consistent archive of a running server's log."`
	Migrate migrateCommand `cmd:"" help:"Move a data folder's built-in log into Kafka. A rerun goes on where it was."`
	Size    sizeCommand    `cmd:"" help:"Plan capacity, from figures or from recorded traffic."`
	Doctor  doctorCommand  `cmd:"" help:"Check the machine and the server, and print remedies."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

// process is what a command may use of the world. Results go to stdout, and
// everything else to stderr.
type process struct {
	ctx            context.Context // ends on SIGINT or SIGTERM
	stdin          io.Reader
	stdout, stderr io.Writer
	openAPI        []byte
}

// Main runs one command and returns its exit code.
func Main(args []string, openAPI []byte) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	p := &process{ctx: ctx, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, openAPI: openAPI}

	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	command, err := newParser().Parse(args)
	if err != nil {
		fmt.Fprintf(p.stderr, "footfall: %v\nAdd --help to see the usage.\n", err)
		return exitUsage
	}
	switch err := command.Run(p); {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(p.stderr, "footfall: interrupted")
		return exitInterrupted
	default:
		fmt.Fprintf(p.stderr, "footfall: %v\n", err)
		return exitFailed
	}
}

func newParser() *kong.Kong {
	return kong.Must(new(commands),
		kong.Name("footfall"),
		kong.Description("An event-tracking gateway with a built-in log. Start with: footfall serve"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		config.Env("serve", "doctor", "migrate"))
}
