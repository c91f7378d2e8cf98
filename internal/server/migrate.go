package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"footfall/ingest"
	"footfall/internal/config"
	"footfall/internal/vfs"
	"footfall/logstore/kafka"
)

// Migrate copies the data folder's built-in log into Kafka, and makes the folder
// that of a gateway. After a failure, calling it again goes on where it was. It
// deletes no event. report gets counts of events.
func Migrate(ctx context.Context, c *config.Serve, logger *slog.Logger, report func(copied, total int64)) (err error) {
	if !holdsBuiltInLog(c.Dir) {
		return fmt.Errorf("%s holds no built-in log: name the server's data folder with --data", c.Dir)
	}
	options, err := kafkaOptions(c, logger)
	if err != nil {
		return err
	}
	source, err := openBuiltIn(ctx, c, diskOptions(c, logger))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%w; stop the server first", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	book, err := openNotebook(c.Dir)
	if err != nil {
		return err
	}
	if err := kafka.Import(ctx, source, options, report); err != nil {
		return err
	}

	// Today's salt goes along, so that visitors without an id keep their visits.
	salts := map[string][]byte{}
	if today := time.Now().UTC().Truncate(24 * time.Hour); exists(c.Dir, saltFile) {
		if salts[saltKey(today)], err = ingest.FileSalts(vfs.OS{}, filepath.Join(c.Dir, saltFile)).Salt(ctx, today); err != nil {
			return err
		}
	}
	if err := book.edit(func(n *notes) { n.Moved, n.Salts = source.ID(), salts }); err != nil {
		return err
	}
	g := &gateway{remote: newRemote(book), settings: c, options: options}
	if err := g.connect(ctx); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(filepath.Join(c.Dir, saltFile)), g.remote.Close())
}
