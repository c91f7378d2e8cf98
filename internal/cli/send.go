package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"footfall/consumer"
	"footfall/ingest"
	"footfall/internal/client"
	"footfall/internal/units"
	"footfall/logstore"
)

const (
	beaconEvents = 2000
	beaconBytes  = 2 << 20
	stdinName    = "-"
)

type sendCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"Files with one event a line, plain or gzip. None, or -, is standard input."`
	Remote
	RetryFor units.Duration `default:"10m" help:"How long to retry while the server is down or busy; 0 is for ever."`
}

// sender posts one beacon at a time, which keeps each visitor's events in order.
type sender struct {
	*process
	client   *client.Client
	patience time.Duration
	bar      *progressbar.ProgressBar
	read     byteCount
	body     []byte
	untimed  lineCounts // the reading goroutine's

	accepted, duplicates, rejected int
}

// byteCount is how the reading goroutine reports progress: a bar cannot be
// cleared while another goroutine moves it.
type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func (c *sendCommand) Run(p *process) error {
	if len(c.Files) == 0 {
		c.Files = []string{stdinName}
	}
	files, total, err := measure(c.Files)
	if err != nil {
		return err
	}
	return c.call(func(server *client.Client) error {
		// A wrong address or token should fail now, not after the retries.
		if _, err := server.Send(p.ctx, []byte("[]"), true); err != nil && !isBusy(err) {
			return err
		}
		s := &sender{process: p, client: server, patience: time.Duration(c.RetryFor), untimed: lineCounts{},
			bar: newBar(p.stderr, total, progressbar.OptionShowBytes(true))}
		err := s.sendFiles(files)
		_ = s.bar.Finish()
		fmt.Fprintf(p.stdout, "%d accepted, %d duplicates, %d rejected\n", s.accepted, s.duplicates, s.rejected)
		if err == nil && s.duplicates > 0 && len(s.untimed) > 0 {
			fmt.Fprintln(p.stderr, "Lines with neither id nor time are duplicates if an earlier run sent the same text. If they are new events, give them one.")
		}
		if err == nil && s.rejected > 0 {
			err = errors.New("some lines were rejected: mend them and send the file again, which doubles nothing")
		}
		return err
	})
}

// isBusy reports a server that answered, but cannot take events now.
func isBusy(err error) bool {
	return errors.As(err, new(*client.Problem)) && errors.Is(err, logstore.ErrUnavailable)
}

// measure leaves out a file that is named again, and adds up the sizes: -1 where
// one is a stream. It also finds a wrong name before anything is sent.
func measure(names []string) (files []string, totalBytes int64, _ error) {
	known := true
	bySize := map[int64][]os.FileInfo{}
	for _, name := range names {
		if name == stdinName {
			files, known = append(files, name), false
			continue
		}
		info, err := os.Stat(name)
		switch {
		case err != nil:
			return nil, 0, err
		case info.IsDir():
			return nil, 0, fmt.Errorf("%s is a folder: name the files in it", name)
		case slices.ContainsFunc(bySize[info.Size()], func(seen os.FileInfo) bool { return os.SameFile(seen, info) }):
			continue
		}
		files, bySize[info.Size()] = append(files, name), append(bySize[info.Size()], info)
		totalBytes, known = totalBytes+info.Size(), known && info.Mode().IsRegular()
	}
	if !known || totalBytes == 0 {
		totalBytes = -1
	}
	return files, totalBytes, nil
}

// sendFiles reads ahead while a beacon is under way. A beacon holds what was
// read by then, so a slow pipe's events are not held back.
func (s *sender) sendFiles(files []string) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	ahead := make(chan line, beaconEvents)
	var readErr error // set before ahead is closed
	go func() {
		defer close(ahead)
		for i := 0; i < len(files) && readErr == nil && ctx.Err() == nil; i++ {
			readErr = s.readFile(files[i], func(l line) bool {
				select {
				case ahead <- l:
					return true
				case <-ctx.Done():
					return false
				}
			})
		}
	}()
	for {
		var lines []line
		select {
		case l, ok := <-ahead:
			if !ok {
				return cmp.Or(ctx.Err(), readErr)
			}
			lines = append(lines, l)
		case <-ctx.Done():
			return ctx.Err()
		}
		for size := 0; len(ahead) > 0 && len(lines) < beaconEvents && size < beaconBytes; {
			l := <-ahead
			lines, size = append(lines, l), size+len(l.event)
		}
		if err := s.post(lines); err != nil {
			return fmt.Errorf("stopped at %s:%d, and a rerun doubles nothing: %w", lines[0].file, lines[0].number, err)
		}
		_ = s.bar.Set64(s.read.Load())
	}
}

func (s *sender) readFile(name string, yield func(line) bool) error {
	if name == stdinName {
		return readLines("stdin", io.TeeReader(s.stdin, &s.read), s.untimed, yield)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return readLines(name, io.TeeReader(file, &s.read), s.untimed, yield)
}

func (s *sender) post(lines []line) error {
	// In an array each line is exactly one event, so an index names a line.
	s.body = append(s.body[:0], '[')
	sent := make([]*line, 0, len(lines))
	for i := range lines {
		if l := &lines[i]; l.fault == "" {
			if len(sent) > 0 {
				s.body = append(s.body, ',')
			}
			s.body, sent = append(s.body, l.event...), append(sent, l)
		}
	}
	s.body = append(s.body, ']')
	var result ingest.Result
	if err := consumer.Retry(s.ctx, s.logger(), s.patience, func() (err error) {
		result, err = s.client.Send(s.ctx, s.body, true)
		return err
	}); err != nil {
		return err
	}
	if n := result.Accepted + result.Duplicates + len(result.Rejected); n != len(sent) {
		return fmt.Errorf("the server accounted for %d of %d events", n, len(sent))
	}
	s.accepted, s.duplicates = s.accepted+result.Accepted, s.duplicates+result.Duplicates
	for _, r := range result.Rejected {
		if r.Index < 0 || r.Index >= len(sent) {
			return fmt.Errorf("the server rejected event %d of %d", r.Index, len(sent))
		}
		sent[r.Index].fault = r.Message
	}
	for _, l := range lines {
		if l.fault != "" {
			s.rejected++
			_ = s.bar.Clear()
			fmt.Fprintf(s.stderr, "%s:%d: %s\n", l.file, l.number, l.fault)
		}
	}
	return nil
}
