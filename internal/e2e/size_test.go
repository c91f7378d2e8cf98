package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"footfall/internal/e2e/harness"
)

func TestSizeAndDoctor(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	type needs struct {
		Disk   float64 `json:"disk_mb_per_s"`
		Memory float64 `json:"memory_gb"`
	}
	var plan struct {
		needs
		PerServer needs `json:"per_server"`
		Traffic   struct {
			Events int
			Peak   struct {
				Rate int `json:"per_s"`
			}
		}
	}
	decode := func(out string) {
		t.Helper()
		if err := json.Unmarshal([]byte(out), &plan); err != nil {
			t.Fatal(out, err)
		}
	}
	decode(s.Run(strings.Fields("size --write-mbps 1300 --replicas 3 --consumers 15 --lagging 9 --servers 5 --json")...))
	if plan.needs != (needs{15600, 39}) || plan.PerServer != (needs{3120, 7.8}) {
		t.Fatalf("%+v", plan)
	}

	if _, err := harness.Request("POST", s.PublicURL+"/v1/events", "", `[{"type":"a"},{"type":"a"},{"type":"a"}]`); err != nil {
		t.Fatal(err)
	}
	if decode(s.Run("size", "--topic", "a", "--json")); plan.Traffic.Events != 3 || plan.Traffic.Peak.Rate != 3 {
		t.Fatalf("%+v", plan)
	}

	var log bytes.Buffer
	zipped := gzip.NewWriter(&log)
	fmt.Fprint(zipped, "\ufeff")
	for i := range 160 {
		fmt.Fprintf(zipped, "10.0.0.1 - - [02/Jan/2027:13:04:%02d +0000] \"GET / HTTP/1.1\" 200\r\n", min(i, 59))
	}
	zipped.Close()
	command := harness.Command(t, "size", "-")
	command.Stdin = &log
	if out := harness.Run(t, command).Stdout; !strings.Contains(out, "101 │") || !strings.Contains(out, "is a lone spike") {
		t.Fatal(out)
	}

	if out := harness.Run(t, s.Command("doctor", "--data", s.Dir)).Stdout; !strings.Contains(out, "1 of 1 beacons came from a private") {
		t.Fatal(out)
	}
}
