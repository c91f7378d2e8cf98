//go:build integration

package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	result := harness.Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%s exited with %d: %s", cmd, result.Code, result.Stderr)
	}
	return result.Stdout
}

func TestIntegrationThePrintedCommandsWork(t *testing.T) {
	s := harness.StartIn(t, filepath.Join(t.TempDir(), "it's my $data"))
	harness.Eventually(t, "the introduction is printed", func() bool { return strings.Count(s.Stdout(), "  curl ") == 2 })
	var last string
	for line := range strings.Lines(s.Stdout()) {
		if strings.HasPrefix(line, "  curl ") {
			last = output(t, exec.Command("sh", "-c", line))
		}
	}
	contains(t, last, `"topic":"pageview"`)
}

func TestIntegrationAMillionEventsComeBackOnceAndInOrder(t *testing.T) {
	s := harness.Start(t)
	shop := exec.CommandContext(t.Context(), "python3", filepath.Join(harness.Root(), "..", "shared", "traffic.py"), "-n", "1000000")
	shop.Stderr = os.Stderr
	events := bufio.NewScanner(must(shop.StdoutPipe()))
	send := s.Command("send")
	send.Stderr = os.Stderr
	stdin := must(send.StdinPipe())
	if err := errors.Join(shop.Start(), send.Start()); err != nil {
		t.Fatal(err)
	}
	sent, pipe := ledger{}, bufio.NewWriterSize(stdin, 1<<20)
	sent.add(t, func(yield func([]byte) bool) {
		for events.Scan() && yield(events.Bytes()) {
			must(pipe.WriteString(events.Text() + "\n"))
		}
	})
	if err := errors.Join(pipe.Flush(), stdin.Close(), shop.Wait(), send.Wait()); err != nil || len(sent) != 1_000_000 {
		t.Fatalf("%d events: %v", len(sent), err)
	}
	s.Restart()
	sent.check(t, s.Lines())
}

func TestIntegrationZstdcatReadsTheSegments(t *testing.T) {
	s := harness.Start(t)
	s.Send(string(traffic.New(traffic.Options{Seed: 1}).Lines(5000)))
	served := slices.SortedFunc(s.Lines(), bytes.Compare)
	s.Stop()
	segments := must(filepath.Glob(filepath.Join(s.Dir, "topics", "[^_]*", "*", "*.ndjson.zst")))
	onDisk := slices.SortedFunc(bytes.Lines([]byte(output(t, exec.Command("zstdcat", segments...)))), bytes.Compare)
	if len(served) != 5000 || !slices.EqualFunc(served, onDisk, bytes.Equal) {
		t.Errorf("zstdcat's %d lines differ from the %d served", len(onDisk), len(served))
	}
}

func TestIntegrationAFullDiskRefusesWritesServesReadsAndRecovers(t *testing.T) {
	disk := t.TempDir()
	if result := harness.Run(t, exec.Command("mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", disk)); result.Code != 0 {
		t.Fatalf("this test mounts a tmpfs, which needs root on Linux: %s", result.Stderr)
	}
	t.Cleanup(func() { output(t, exec.Command("umount", disk)) })
	s := harness.StartIn(t, filepath.Join(disk, "data"), "--min-free-bytes", "32MiB")
	shop, sent := traffic.New(traffic.Options{Seed: 1}), ledger{}
	body := shop.Lines(200)
	// A refused body is kept and sent again, as a tracker would.
	post := func() harness.Reply {
		reply := must(s.Do(http.MethodPost, "/v1/events", string(body)))
		if reply.Status == http.StatusOK {
			sent.add(t, bytes.Lines(body))
			body = shop.Lines(200)
		} else if reply.Status != http.StatusServiceUnavailable || reply.Header.Get("Retry-After") == "" {
			t.Fatalf("%d %v %s", reply.Status, reply.Header, reply.Body)
		}
		return reply
	}
	if reply := post(); reply.Status != http.StatusOK {
		t.Fatalf("with room to spare: %s", reply.Body)
	}

	ballast := must(os.Create(filepath.Join(disk, "ballast")))
	var err error
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if ballast.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	harness.Eventually(t, "beacons are refused", func() bool { return post().Status != http.StatusOK })
	if status := must(s.Do(http.MethodGet, "/readyz", "")).Status; status != http.StatusServiceUnavailable {
		t.Errorf("readyz is %d on a full disk", status)
	}
	if read := len(s.ReadAll()); read < len(sent) {
		t.Errorf("read %d of %d events on a full disk", read, len(sent))
	}

	if err := os.Remove(ballast.Name()); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "beacons are taken again", func() bool { return post().Status == http.StatusOK })
	s.Restart()
	sent.check(t, s.Lines())
}

func TestIntegrationExampleLoadersSurviveKills(t *testing.T) {
	examples := filepath.Join(harness.Root(), "examples")
	goLoader := filepath.Join(t.TempDir(), "loader")
	output(t, exec.Command("go", "build", "-o", goLoader, filepath.Join(examples, "loader-go", "main.go")))
	files := func(_ *testing.T, folder string) (lines []byte) {
		for _, path := range must(filepath.Glob(filepath.Join(folder, "*.ndjson"))) {
			lines = append(lines, must(os.ReadFile(path))...)
		}
		return lines
	}
	rows := func(t *testing.T, database string) []byte {
		const query = "import sqlite3, sys\nfor r, in sqlite3.connect(sys.argv[1]).execute('SELECT json FROM events'): print(r)"
		return []byte(harness.Run(t, exec.Command("python3", "-c", query, database)).Stdout)
	}
	for program, loaded := range map[string]func(*testing.T, string) []byte{
		filepath.Join(examples, "loader.sh"): files,
		filepath.Join(examples, "loader.py"): rows,
		goLoader:                             files,
	} {
		t.Run(filepath.Base(program), func(t *testing.T) {
			s, out := harness.Start(t), filepath.Join(t.TempDir(), "out")
			start := func() (kill func()) {
				cmd := exec.Command(program, out)
				cmd.Env = append(os.Environ(), s.Env()...)
				cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				return func() {
					_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
					_ = cmd.Wait()
				}
			}
			kill := start()
			defer func() { kill() }()
			count := func() int { return bytes.Count(loaded(t, out), []byte("\n")) }
			shop := traffic.New(traffic.Options{Seed: 1, Rate: 5})
			const rounds, perRound = 6, 500
			for round := range rounds {
				before := count()
				s.Send(string(shop.Lines(perRound)))
				harness.Eventually(t, "the loader gets on", func() bool { return count() > before })
				if round%3 == 2 {
					s.Restart()
				} else {
					kill()
					kill = start()
				}
			}
			harness.Eventually(t, "the loader catches up", func() bool { return count() >= rounds*perRound })
			want, got := slices.SortedFunc(s.Lines(), bytes.Compare), slices.SortedFunc(bytes.Lines(loaded(t, out)), bytes.Compare)
			if !slices.EqualFunc(want, got, bytes.Equal) {
				t.Errorf("the %d loaded events differ from the log's %d", len(got), len(want))
			}
		})
	}
}
