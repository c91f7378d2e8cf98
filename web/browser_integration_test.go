//go:build integration

package web_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// browserTests prepares the tests in FOLDER/test whose names match a pattern, or all of them.
func browserTests(t *testing.T, folder, pattern string) *exec.Cmd {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: `make tools` installs it", err)
	}
	if _, err := os.Stat("node_modules/playwright-core"); err != nil {
		if out, err := exec.CommandContext(t.Context(), "npm", "ci").CombinedOutput(); err != nil {
			t.Fatalf("npm ci: %v\n%s", err, out)
		}
	}
	files, err := filepath.Glob(folder + "/test/*.test.mjs")
	if err != nil || len(files) == 0 {
		t.Fatalf("no browser tests found: %v", err)
	}
	args := []string{"--test", "--test-concurrency=1", "--test-reporter=spec"}
	if pattern != "" {
		args = append(args, "--test-name-pattern="+pattern)
	}
	node := exec.CommandContext(t.Context(), "node", append(args, files...)...)
	node.Env = append(os.Environ(), "CHROMIUM="+chromium)
	node.Stdout = t.Output()
	node.Stderr = node.Stdout
	return node
}
