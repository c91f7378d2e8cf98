// Package testparts starts real servers on loopback for integration tests. The
// programs come from PATH, where `make integration` puts them.
package testparts

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 90 * time.Second
	probeEvery   = 50 * time.Millisecond
)

// process is a server that can be stopped and started on the same data and port.
type process struct {
	t     testing.TB
	dir   string
	user  *syscall.Credential
	args  []string
	halt  os.Signal // ends the server and its children at once
	ready func(context.Context) error

	running *exec.Cmd
	exited  chan struct{}
}

func newProcess(t testing.TB) *process {
	t.Helper()
	// Not t.TempDir: its parent is closed to other users, and its long name
	// overflows the path of a Unix socket.
	dir, err := os.MkdirTemp("", "footfall-part-") //nolint:usetesting // see above
	must(t, err)
	p := &process{t: t, dir: dir}
	t.Cleanup(func() {
		p.Stop()
		must(t, os.RemoveAll(dir))
	})
	return p
}

func (p *process) command(args ...string) *exec.Cmd {
	p.t.Helper()
	program, err := exec.LookPath(args[0])
	if err != nil {
		p.t.Fatalf("%s is not on PATH: run the tests with `make integration`", args[0])
	}
	// PATH may hold a link in a folder that is closed to p.user, such as a checkout in root's home.
	program, err = filepath.EvalSymlinks(program)
	must(p.t, err)
	cmd := exec.CommandContext(context.Background(), program, args[1:]...) //nolint:gosec // the tests' own tools
	cmd.Dir = p.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.user}
	return cmd
}

// Start starts a stopped server again, and returns once it serves.
func (p *process) Start() {
	p.t.Helper()
	logPath := filepath.Join(p.dir, "output.log")
	output, err := os.Create(filepath.Clean(logPath))
	must(p.t, err)
	cmd, exited := p.command(p.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = output, output
	must(p.t, cmd.Start())
	must(p.t, output.Close())
	p.running, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // an early exit is reported below, with the output
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for err = p.ready(ctx); err != nil; err = p.ready(ctx) {
		select {
		case <-time.After(probeEvery):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		text, _ := os.ReadFile(filepath.Clean(logPath))
		p.t.Fatalf("%s did not start: %v\n%s", p.args[0], err, text)
	}
}

// Stop ends the server abruptly and keeps its data.
func (p *process) Stop() {
	if p.running != nil {
		_ = p.running.Process.Signal(p.halt) // it may have exited
		<-p.exited
		p.running = nil
	}
}

// freePorts finds distinct ports for servers that cannot take port 0.
func freePorts(t testing.TB, n int) []string {
	t.Helper()
	ports := make([]string, n)
	listeners := make([]net.Listener, n)
	for i := range ports {
		var err error
		listeners[i], err = new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		must(t, err)
		ports[i] = strconv.Itoa(listeners[i].Addr().(*net.TCPAddr).Port) //nolint:forcetypeassert // it is TCP
	}
	for _, listener := range listeners {
		must(t, listener.Close())
	}
	return ports
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
