package testparts

import (
	"os"
	"os/exec"
	"testing"
)

// Python runs a script to its end and returns its standard output.
func Python(t testing.TB, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), "python3", args...)
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("python3 %s: %v; it needs ../shared and testdata/requirements.txt", args[0], err)
	}
	return out
}
