//go:build integration

package install

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"footfall/internal/e2e/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path ...string) string { return string(must(os.ReadFile(filepath.Join(path...)))) }

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.2000s", part, text)
		}
	}
}

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	return cmd
}

// run requires success and returns the standard output.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	result := harness.Run(t, command(t, dir, args...))
	if result.Code != 0 {
		t.Fatalf("%v exited with %d:\n%s%s", args, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// start runs a server in dir, with nothing of the caller's environment, and
// waits until url answers.
func start(t *testing.T, dir, url string, args ...string) (kill func()) {
	t.Helper()
	var output strings.Builder
	cmd := command(t, dir, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + dir}, &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // an early exit is reported below
		close(exited)
	}()
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	t.Cleanup(kill)
	harness.Eventually(t, args[0]+" answers", func() bool {
		select {
		case <-exited:
			t.Fatalf("%s exited:\n%s", args[0], output.String())
		default:
		}
		reply, _ := harness.Request(http.MethodGet, url, "", "")
		return reply.Status == http.StatusOK
	})
	return kill
}

// freeAddresses are for servers that cannot take port 0, or must keep theirs
// across a restart.
func freeAddresses(n int) (addresses []string) {
	for range n {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}
