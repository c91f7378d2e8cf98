package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"footfall/internal/e2e/harness"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type alert struct{ Alert, Expr string }

func alerts(t *testing.T) []alert {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alert } }
	if err := yaml.Unmarshal(must(os.ReadFile("prometheus/alerts.yaml")), &file); err != nil || len(file.Groups) != 1 {
		t.Fatalf("%d groups, %v", len(file.Groups), err)
	}
	return file.Groups[0].Rules
}

func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(must(os.ReadFile("grafana/footfall.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

// series returns the lines of /metrics from a server on which the series that
// need a sink, a group or an error have appeared.
func series(t *testing.T) []string {
	settings := fmt.Sprintf("exports: [{name: lake, to: %q}]", t.TempDir())
	s := harness.Start(t, "--config", write(t, filepath.Join(t.TempDir(), "footfall.yaml"), settings))
	s.Send(`{"type":"pageview"}`)
	s.Must(http.MethodPost, "/v1/groups/bi/poll", "")
	must(s.Do(http.MethodGet, "/nothing", ""))
	var body []byte
	harness.Eventually(t, "visits are being made", func() bool {
		body = s.Must(http.MethodGet, "/metrics", "").Body
		return bytes.Contains(body, []byte("footfall_sessions_"))
	})
	// A gateway with a spool starts without its Kafka. This one is at a port that speaks HTTP.
	gateway := harness.Start(t, "--ack", "local", "--kafka", strings.TrimPrefix(s.PublicURL, "http://"))
	body = append(body, gateway.Must(http.MethodGet, "/metrics", "").Body...)
	return strings.Split(string(body), "\n")
}

func TestQueriesSelectOnlySeriesThatTheServerExports(t *testing.T) {
	exported := series(t)
	queries := dashboardQueries(t)
	for _, a := range alerts(t) {
		queries = append(queries, a.Expr)
	}
	// Every name with an underscore that is neither a function nor a variable.
	selectors := regexp.MustCompile(`(\$?\w+_\w+\(?)(\{[^}]*\})?`)
	equalities := regexp.MustCompile(`\w+="[^"]*"`)
	for _, selector := range selectors.FindAllStringSubmatch(strings.Join(queries, "\n"), -1) {
		name, labels := selector[1], equalities.FindAllString(selector[2], -1)
		if strings.HasPrefix(name, "$") || strings.HasSuffix(name, "(") {
			continue
		}
		matches := func(line string) bool {
			// A code has no series until it has occurred.
			line = strings.Replace(line, `code="not_found"`, `code="overloaded"`, 1)
			return (strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")) &&
				!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) })
		}
		if !slices.ContainsFunc(exported, matches) {
			t.Errorf("the server exports no %s", selector[0])
		}
	}
}

func TestEveryAlertIsExplainedAndHasARuleTest(t *testing.T) {
	guide, cases := must(os.ReadFile("../docs/operations.md")), must(os.ReadFile("testdata/alerts_test.yaml"))
	for _, a := range alerts(t) {
		if !bytes.Contains(guide, []byte("| `"+a.Alert+"` |")) {
			t.Errorf("docs/operations.md has no row for %s", a.Alert)
		}
		if !bytes.Contains(cases, []byte("alertname: "+a.Alert+"\n")) {
			t.Errorf("testdata/alerts_test.yaml has no case for %s", a.Alert)
		}
	}
}
