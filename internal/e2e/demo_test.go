package e2e

import (
	"bufio"
	"os"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestTheDemoStartsWithoutAWarning(t *testing.T) {
	t.Parallel()
	var stderr strings.Builder
	cmd := harness.Command(t, "demo", "--days", "0")
	cmd.Stderr = &stderr
	stdout := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for stdout.Scan() {
		if strings.Contains(stdout.Text(), "Ctrl-C") {
			_ = cmd.Process.Signal(os.Interrupt) // Wait tells if it had ended
		}
	}
	if err := cmd.Wait(); err != nil || strings.Count(stderr.String(), "\n") != 1 {
		t.Errorf("%v, after %s", err, &stderr)
	}
}
