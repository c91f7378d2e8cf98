//go:build integration

package web_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"footfall/internal/e2e/harness"
)

// TestIntegrationTracker runs tracker/test in Chromium against the real binary.
// TRACKER_TESTS, a regular expression, picks tests by name.
func TestIntegrationTracker(t *testing.T) {
	node := browserTests(t, "tracker", os.Getenv("TRACKER_TESTS"))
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

	node.Env = append(node.Env, server.Env()...)
	node.Env = append(node.Env, "PUBLIC_URL="+server.PublicURL, "CONTROL_URL="+control.URL)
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
