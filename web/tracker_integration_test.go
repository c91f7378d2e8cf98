//go:build integration

package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"footfall/internal/e2e/harness"
)

// TestIntegrationTracker runs tracker/test in Chromium against the real binary.
// TRACKER_TESTS, a regular expression, picks tests by name.
func TestIntegrationTracker(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: `make tools` installs it", err)
	}
	if _, err := os.Stat("node_modules/playwright-core"); err != nil {
		if out, err := exec.CommandContext(t.Context(), "npm", "ci").CombinedOutput(); err != nil {
			t.Fatalf("npm ci: %v\n%s", err, out)
		}
	}
	files, err := filepath.Glob("tracker/test/*.test.mjs")
	if err != nil || len(files) == 0 {
		t.Fatalf("no browser tests found: %v", err)
	}
	server := harness.Start(t)

	// The browser tests ask for /kill and /restart. Only this goroutine may carry them out.
	actions, done := make(chan string), make(chan struct{}, 1)
	control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		actions <- r.URL.Path
		select {
		case <-done:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(control.Close)

	args := []string{"--test", "--test-concurrency=1", "--test-reporter=spec"}
	if pattern := os.Getenv("TRACKER_TESTS"); pattern != "" {
		args = append(args, "--test-name-pattern="+pattern)
	}
	node := exec.CommandContext(t.Context(), "node", append(args, files...)...)
	node.Env = append(os.Environ(), server.Env()...)
	node.Env = append(node.Env, "PUBLIC_URL="+server.PublicURL, "CONTROL_URL="+control.URL, "CHROMIUM="+chromium)
	node.Stdout = t.Output()
	node.Stderr = node.Stdout
	exited := make(chan error, 1)
	go func() { exited <- node.Run() }()
	for {
		select {
		case action := <-actions:
			if action == "/kill" {
				server.Kill()
			} else {
				server.Restart()
			}
			done <- struct{}{}
		case err := <-exited:
			if err != nil {
				t.Fatalf("the browser tests failed: %v", err)
			}
			return
		}
	}
}
