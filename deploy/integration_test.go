//go:build integration

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func run(t *testing.T, program string, args ...string) harness.Result {
	t.Helper()
	result := harness.Run(t, exec.CommandContext(t.Context(), program, args...))
	if result.Code != 0 {
		t.Fatalf("%s exited with %d:\n%s%s", program, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

func TestIntegrationAlertsFireOnTroubleAndNotBefore(t *testing.T) {
	run(t, "promtool", "check", "config", "--syntax-only", "prometheus/prometheus.yaml")
	run(t, "promtool", "check", "rules", "prometheus/alerts.yaml")
	run(t, "promtool", "test", "rules", "testdata/alerts_test.yaml")
}

func TestIntegrationDashboardQueriesParse(t *testing.T) {
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, query := range dashboardQueries(t) {
		rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, strings.ReplaceAll(query, "$__rate_interval", "1m"))
	}
	run(t, "promtool", "check", "rules", write(t, filepath.Join(t.TempDir(), "rules.yaml"), rules))
}

func TestIntegrationTheUnitIsValidAndHardened(t *testing.T) {
	// verify wants the programs to exist.
	unit := strings.NewReplacer("/usr/bin/footfall", "/bin/true", "/bin/kill", "/bin/true").
		Replace(string(must(os.ReadFile("systemd/footfall.service"))))
	path := write(t, filepath.Join(t.TempDir(), "footfall.service"), unit)
	// It only warns of a key or a value that it does not know.
	if result := run(t, "systemd-analyze", "verify", path); strings.Contains(result.Stderr, "footfall.service") {
		t.Error(result.Stderr)
	}
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", path)
}

func TestIntegrationTheManifestMeetsKubernetesSchemas(t *testing.T) {
	// A kind without a schema is only a warning.
	result := run(t, "kubernetes-validate", "--strict", "kubernetes/footfall.yaml")
	if strings.Count(result.Stdout, " passed for ") != 3 {
		t.Errorf("want three resources validated:\n%s", result.Stdout)
	}
}

func TestIntegrationComposeFilesUseRealSettingsAndPrivatePorts(t *testing.T) {
	t.Setenv("FOOTFALL_ADMIN_TOKEN", "a-token-for-this-test-and-no-other")
	help := harness.Run(t, harness.Command(t, "serve", "--help")).Stdout
	for file, wantGateways := range map[string]int{"compose/compose.yaml": 1, "compose/kafka.yaml": 2} {
		var project struct {
			Services map[string]struct {
				Build       struct{ Context string }
				Environment map[string]string
				Ports       []struct {
					HostIP    string `json:"host_ip"`
					Published string
				}
			}
		}
		if err := json.Unmarshal([]byte(run(t, "docker-compose", "-f", file, "config", "--format", "json").Stdout), &project); err != nil {
			t.Fatal(err)
		}
		gateways, taken := 0, map[string]bool{}
		for name, service := range project.Services {
			for _, port := range service.Ports {
				if port.HostIP != "127.0.0.1" || taken[port.Published] {
					t.Errorf("%s: the port %v is public or taken", name, port)
				}
				taken[port.Published] = true
			}
			if service.Build.Context != harness.Root() {
				continue
			}
			gateways++
			for variable := range service.Environment {
				flag := "--" + strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(variable, "FOOTFALL_"), "_", "-"))
				if !strings.Contains(help, flag+"=") {
					t.Errorf("%s sets %s, but serve has no %s", name, variable, flag)
				}
			}
		}
		if gateways != wantGateways {
			t.Errorf("%s builds %d services from the project's root, want %d", file, gateways, wantGateways)
		}
	}
}
