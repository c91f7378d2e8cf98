package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Patience bounds every wait, so that a fault fails a test and does not hang it.
const Patience = 2 * time.Minute

// Server is a footfall serve process. Its exported fields stay the same across
// restarts. Only the test's own goroutine may stop and start it.
type Server struct {
	Dir       string // the data folder
	PublicURL string
	AdminURL  string
	Token     string // the admin token

	t      testing.TB
	args   []string
	cmd    *exec.Cmd
	exited chan struct{}

	stdout, stderr output
}

// Start runs footfall serve with the extra flags, on free loopback ports and a
// new data folder, and returns once it logs "serving", at level info. It is
// killed when the test ends.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartIn(t, filepath.Join(t.TempDir(), "footfall-data"), args...)
}

// StartIn is Start on a given data folder.
func StartIn(t testing.TB, dir string, args ...string) *Server {
	t.Helper()
	s := &Server{Dir: dir, t: t, args: args}
	t.Cleanup(func() {
		s.Kill()
		if log := s.Log(); t.Failed() {
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	s.PublicURL, s.AdminURL = s.start("127.0.0.1:0", "127.0.0.1:0")
	// With --admin-token there is no file, and the test sets Token.
	token, _ := os.ReadFile(filepath.Join(dir, "admin-token"))
	s.Token = strings.TrimSpace(string(token))
	return s
}

// Restart kills the server if it runs, and starts it on the same ports and
// folder. Flags, if given, replace the earlier ones.
func (s *Server) Restart(args ...string) {
	s.t.Helper()
	s.Kill()
	if len(args) > 0 {
		s.args = args
	}
	public, _ := url.Parse(s.PublicURL)
	admin, _ := url.Parse(s.AdminURL)
	s.start(public.Host, admin.Host)
}

func (s *Server) start(public, admin string) (publicURL, adminURL string) {
	s.t.Helper()
	args := []string{"serve", "--data", s.Dir, "--listen", public, "--admin-listen", admin, "--log-format", "json"}
	cmd := Command(s.t, append(args, s.args...)...)
	cmd.Stdout = &s.stdout
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	type entry struct{ Msg, Public, Admin string }
	serving, exited := make(chan entry, 1), make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		defer close(exited)
		for lines := bufio.NewReader(stderr); ; {
			line, err := lines.ReadBytes('\n')
			_, _ = s.stderr.Write(line)
			if err != nil {
				break
			}
			if e := (entry{}); json.Unmarshal(line, &e) == nil && e.Msg == "serving" {
				serving <- e
			}
		}
		_ = cmd.Wait() // Wait reports the exit code
	}()
	select {
	case e := <-serving:
		return e.Public, e.Admin
	case <-exited:
		s.t.Fatalf("the server exited with %d", cmd.ProcessState.ExitCode())
	case <-time.After(Patience):
		s.t.Fatal("the server did not start")
	}
	return "", ""
}

// Kill is kill -9. It returns once the process is gone.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // it may be gone already
		<-s.exited
	}
}

// Stop asks for a clean shutdown and returns the exit code.
func (s *Server) Stop() int {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	return s.Wait()
}

// PID is the id of the server's process.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Signal sends a signal to the server.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

// Wait returns the exit code once the server has ended.
func (s *Server) Wait() int {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(Patience):
		s.t.Fatal("the server did not exit")
	}
	return s.cmd.ProcessState.ExitCode()
}

// Stdout is what all runs have printed.
func (s *Server) Stdout() string { return s.stdout.String() }

// Log is what all runs have logged, as JSON lines.
func (s *Server) Log() string { return s.stderr.String() }

// Env points a command at this server.
func (s *Server) Env() []string {
	return []string{"FOOTFALL_SERVER=" + s.AdminURL, "FOOTFALL_TOKEN=" + s.Token}
}

// Command prepares a footfall command that talks to this server.
func (s *Server) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	cmd := Command(s.t, args...)
	cmd.Env = append(cmd.Env, s.Env()...)
	return cmd
}

// Run runs a footfall command against this server, requires success, and
// returns its standard output.
func (s *Server) Run(args ...string) string {
	s.t.Helper()
	result := Run(s.t, s.Command(args...))
	if result.Code != 0 {
		s.t.Fatalf("footfall %s exited with %d:\n%s", strings.Join(args, " "), result.Code, result.Stderr)
	}
	return result.Stdout
}

// Eventually waits for a condition in another process, which cannot signal it.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(Patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// output collects what a process writes while a test reads it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}
