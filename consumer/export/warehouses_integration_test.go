//go:build integration

package export

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"footfall/event"
	"footfall/internal/objstore"
	"footfall/internal/testparts"
)

// python runs a script of testdata in dir.
func python(t testing.TB, dir, input, script string, args ...string) string {
	t.Helper()
	script, err := filepath.Abs(filepath.Join("testdata", script))
	check(t, err)
	cmd := exec.CommandContext(t.Context(), "python3", append([]string{script}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func TestIntegrationRecipesRunAsWritten(t *testing.T) {
	t.Parallel()
	log, dir := newLog(t), t.TempDir()
	log.put("order", 8*time.Second, `"props":{"total":40}`, `"props":{"total":2}`)
	log.put(event.OtherTopic, time.Second, awkward...)
	log.put(event.SessionsTopic, 0, `"session_id":"s","events":2`, `"session_id":"s","events":3`, `"session_id":"t","events":1`)
	check(t, Run(t.Context(), log, Config{To: filepath.Join(dir, "lake")}, Options{}))
	page, err := os.ReadFile("../../docs/export.md")
	check(t, err)
	for engine, probe := range map[string]string{"duckdb": "json_valid", "clickhouse": "notEmpty"} {
		recipe := string(regexp.MustCompile("(?s)```sql " + engine + "\n(.*?)```").FindSubmatch(page)[1])
		everything := "SELECT count(id), count(title), count(time), count(CASE WHEN " + probe + "(props) THEN 1 END) FROM events"
		if got := python(t, dir, recipe+everything, "query.py", engine); got != "order,2,42,2\n12,4,2,9" {
			t.Errorf("%s gives %q", engine, got)
		}
	}
}

func TestIntegrationS3(t *testing.T) {
	server := testparts.S3(t)
	server.Setenv(t)
	log, config := newLog(t), Config{To: server.URL("lake")}
	log.add("a", 40)
	check(t, Run(t.Context(), log, config, Options{}))
	log.add("a", 40)
	check(t, runHooked(t, log, config, func(key string, put func() error) error {
		if strings.HasPrefix(key, "events/") { // it pauses, and another finishes its claim
			if err := Run(t.Context(), log, config, Options{}); err != nil {
				return err
			}
		}
		return put()
	}))

	bucket, err := objstore.Open(t.Context(), config.To)
	check(t, err)
	local, err := objstore.Open(t.Context(), t.TempDir())
	check(t, err)
	objects, err := bucket.List(t.Context(), "")
	check(t, err)
	for _, object := range objects {
		data, err := objstore.GetBytes(t.Context(), bucket, object.Key)
		check(t, err)
		check(t, objstore.PutBytes(t.Context(), local, object.Key, data))
	}
	wantIDs(t, idsIn(t, local.String()), log.ids)

	follow := Options{Follow: true}
	wantError(t, Run(t.Context(), newLog(t), config, follow), "another log")
	wantError(t, Run(t.Context(), log, Config{To: "s3://missing"}, follow), "bucket missing does not exist")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	wantError(t, Run(t.Context(), log, config, follow), "credentials were refused")
}
