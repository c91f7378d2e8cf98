//go:build integration

package api_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"footfall/api/wire"
	"footfall/internal/e2e/harness"
	"footfall/logstore"
)

// job is a read to the end: of URL + Start, and then of URL + each reply's Header.
type job struct {
	URL           string `json:"url"`
	Start         string `json:"start"`
	Header        string `json:"header"`
	Authorization string `json:"authorization"`
	first, end    int
}

// each runs the jobs with a client that makes one request at a time. get
// returns no body for a 204.
func each(jobs []job, get func(url string, j job) (body, next string)) (texts []string) {
	for _, j := range jobs {
		text := ""
		for body, next := get(j.URL+j.Start, j); body != ""; body, next = get(j.URL+next, j) {
			text += body
		}
		texts = append(texts, text)
	}
	return texts
}

func run(t *testing.T, cmd *exec.Cmd) harness.Result {
	t.Helper()
	result := harness.Run(t, cmd)
	if result.Code != 0 {
		t.Fatalf("%s exited with %d:\n%s%s", cmd.Args, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

func TestIntegrationStockClientsGetEveryEvent(t *testing.T) {
	const batch = 1500
	f := start(t)
	var jobs []job
	var encodings sync.Map
	posted := make(chan []string, 1)

	// A page may read only from its own origin, so one server has both.
	mux := http.NewServeMux()
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		f.api.Admin().ServeHTTP(w, r)
		encodings.Store(w.Header().Get("Content-Encoding"), true)
	})
	mux.Handle("/reader.mjs", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script type="module">import { run } from "/reader.mjs"; run("")</script>`)
	})
	mux.HandleFunc("/jobs", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(jobs) })
	mux.HandleFunc("/texts", func(_ http.ResponseWriter, r *http.Request) {
		var texts []string
		_ = json.NewDecoder(r.Body).Decode(&texts) // too few texts fail the test
		posted <- texts
	})
	base := serve(t, &http.Server{Handler: mux}, 100)
	for _, c := range logstore.Codecs() {
		topic, total := base+"/v1/topics/"+string(c), f.fill(string(c), c, 1, batch)
		middle := f.call(fmt.Sprintf("GET /v1/topics/%s/events?limit=77", c), "").header.Get(wire.HeaderCursor)
		jobs = append(jobs,
			job{topic + "/events?from=", "earliest", wire.HeaderCursor, "Bearer " + adminToken, 0, total},
			job{topic + "/events?from=", middle, wire.HeaderCursor, "Bearer " + adminToken, 77, total},
			job{topic + "/partitions/0/events?offset=", "77", wire.HeaderNextOffset, "Bearer " + adminToken, 77, total})
	}

	curl := func(flags ...string) func(*testing.T) []string {
		return func(t *testing.T) []string {
			return each(jobs, func(url string, j job) (string, string) {
				result := run(t, exec.CommandContext(t.Context(), "curl", append(flags, "-sSf",
					"-H", "Authorization: "+j.Authorization, "-w", "%{stderr}%header{"+j.Header+"}", url)...))
				return result.Stdout, result.Stderr
			})
		}
	}
	python := func(library string) func(*testing.T) []string {
		return func(t *testing.T) (texts []string) {
			input, err := json.Marshal(jobs)
			check(t, err)
			cmd := exec.CommandContext(t.Context(), "python3", "testdata/reader.py", library)
			cmd.Stdin = bytes.NewReader(input)
			check(t, json.Unmarshal([]byte(run(t, cmd).Stdout), &texts))
			return texts
		}
	}
	goClient := func(t *testing.T) []string {
		return each(jobs, func(url string, j job) (string, string) {
			r, err := harness.Request(http.MethodGet, url, adminToken, "")
			if err != nil || r.Status > http.StatusNoContent {
				t.Fatalf("%v %s", err, r.Body)
			}
			return string(r.Body), r.Header.Get(j.Header)
		})
	}
	node := func(t *testing.T) []string {
		run(t, exec.CommandContext(t.Context(), "node", "-e", `import("./testdata/reader.mjs").then(m => m.run(process.argv[1]))`, base))
		return <-posted
	}
	chromium := func(t *testing.T) []string {
		flags := []string{
			"--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync",
			"--disable-quic", "--no-first-run", "--user-data-dir=" + t.TempDir(),
		}
		if os.Geteuid() == 0 {
			flags = append(flags, "--no-sandbox")
		}
		cmd := exec.Command("chromium", append(flags, base)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Stderr = io.Discard // a pipe, so that Wait outlasts every child
		check(t, cmd.Start())
		defer func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		}()
		select {
		case texts := <-posted:
			return texts
		case <-time.After(harness.Patience):
			return nil
		}
	}

	for _, client := range []struct {
		name      string
		read      func(*testing.T) []string
		encodings string // those that the client must have been sent
	}{
		{"curl", curl(), ""},
		{"curl --compressed", curl("--compressed"), "gzip zstd"},
		{"Go", goClient, "gzip"},
		{"Node", node, "gzip"},
		{"requests", python("requests"), "gzip zstd"},
		{"httpx", python("httpx"), "gzip zstd"},
		{"Chromium", chromium, "gzip zstd"},
	} {
		t.Run(client.name, func(t *testing.T) {
			encodings.Clear()
			texts := client.read(t)
			if len(texts) != len(jobs) {
				t.Fatalf("the client finished %d of %d jobs", len(texts), len(jobs))
			}
			for i, j := range jobs {
				wantIDs(t, parse(t, []byte(texts[i])), j.first, j.end)
			}
			for encoding := range strings.FieldsSeq(client.encodings) {
				if _, ok := encodings.Load(encoding); !ok {
					t.Errorf("no reply had the Content-Encoding %s", encoding)
				}
			}
		})
	}
}

func TestIntegrationSchemathesis(t *testing.T) {
	spec, err := filepath.Abs("../openapi.yaml")
	check(t, err)
	f := start(t)
	f.fill("page_view", logstore.Zstd, 4, 10)
	f.call("POST /v1/groups/warehouse/poll", "").is(http.StatusOK)
	for listener, base := range map[string]string{"public": f.public, "admin": f.admin} {
		t.Run(listener, func(t *testing.T) {
			args := []string{
				"-m", "schemathesis.cli", "run", spec, "--url", base, "--header", bearer(adminToken), "--no-color",
				"--seed", "1", "--max-examples", cmp.Or(os.Getenv("SCHEMATHESIS_EXAMPLES"), "15"), "--generation-database", "none",
				"--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all", "--checks",
				"not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance",
			}
			for route, op := range operations(t, listener) {
				if op.OperationID != "streamTopic" { // which has no end
					args = append(args, "--include-name", route)
				}
			}
			cmd := exec.CommandContext(t.Context(), "python3", args...)
			cmd.Dir = t.TempDir()
			t.Log(run(t, cmd).Stdout)
		})
	}
}
