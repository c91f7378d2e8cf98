//go:build integration

package web_test

import (
	"os"
	"testing"

	"footfall/internal/e2e/harness"
)

// TestIntegrationConsole runs console/test in Chromium. Those tests start the
// real binary themselves. CONSOLE_TESTS, a regular expression, picks some by name.
func TestIntegrationConsole(t *testing.T) {
	node := browserTests(t, "console", os.Getenv("CONSOLE_TESTS"))
	node.Env = append(node.Env, "FOOTFALL_BINARY="+harness.Binary(t), "TMPDIR="+t.TempDir())
	if err := node.Run(); err != nil {
		t.Fatalf("the browser tests failed: %v", err)
	}
}
