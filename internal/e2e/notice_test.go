package e2e

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestNoticeCreditsEveryModuleInTheBinary(t *testing.T) {
	notice := string(must(os.ReadFile(filepath.Join(harness.Root(), "NOTICE"))))
	for _, module := range must(buildinfo.ReadFile(harness.Binary(t))).Deps {
		if !strings.Contains(notice, "\n"+module.Path+" ") {
			t.Errorf("add %s and its licence to NOTICE", module.Path)
		}
	}
}
