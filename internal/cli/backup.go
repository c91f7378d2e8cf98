package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"

	"footfall/internal/client"
	"footfall/internal/vfs"
)

type backupCommand struct {
	File string `arg:"" help:"The tar archive to write; - is standard output."`
	Remote
}

func (c *backupCommand) Run(p *process) error {
	return c.call(func(server *client.Client) error {
		bar := newBar(p.stderr, -1, progressbar.OptionShowBytes(true))
		defer bar.Close()
		download := func(w io.Writer) error { return server.Backup(p.ctx, io.MultiWriter(w, bar)) }
		if c.File == "-" {
			return download(p.stdout)
		}
		if info, err := os.Stat(c.File); err == nil && !info.Mode().IsRegular() {
			return errors.New(c.File + " is no regular file: name the archive itself, or - for standard output")
		}
		// An earlier backup of that name stays until this one is whole.
		if err := vfs.Replace(vfs.OS{}, c.File, download); err != nil {
			return fmt.Errorf("back up to %s: %w", c.File, err)
		}
		return nil
	})
}
