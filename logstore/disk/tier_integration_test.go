//go:build integration

package disk

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"footfall/internal/objstore"
	"footfall/internal/testparts"
	"footfall/internal/vfs"
	"footfall/logstore/logtest"
)

func TestIntegrationTierOnS3(t *testing.T) {
	s3 := testparts.S3(t)
	s3.Setenv(t)
	withTier := func(url string) Options {
		store, err := objstore.Open(t.Context(), url)
		must(t, err)
		opts := small(nil)
		opts.Tier, opts.TierLocalAge, opts.Defaults.SegmentBytes = store, time.Second, 32<<10
		return opts
	}
	dir, opts := t.TempDir(), withTier(s3.URL("log"))
	log := open(t, dir, opts)
	allTiered := func() bool {
		return log.catalog.Load().Topics[0].Partitions[0].LocalFrom == partitionOf(t, log).End.Offset &&
			len(files(t, vfs.OS{}, dir+"/topics")) == 0
	}
	fill(t, log, 0, 1000)
	logtest.Eventually(t, "all is in the tier", allTiered)
	wantWhole(t, log, 0, 1000)

	s3.Stop()
	fill(t, log, 1000, 1500)
	logtest.Eventually(t, "the outage is noticed", func() bool { return log.TierError() != nil })
	wantWhole(t, log, 1000, 1500)
	s3.Start()
	logtest.Eventually(t, "the tier has caught up", allTiered)
	must(t, log.Close())
	wantWhole(t, open(t, t.TempDir(), opts), 0, 1500)

	// conda-forge builds DuckDB's S3 extension itself, so it lacks DuckDB's signature.
	query := fmt.Sprintf(`SET autoinstall_known_extensions = false; LOAD httpfs;
		CREATE SECRET (TYPE s3, KEY_ID '%s', SECRET '%s', REGION '%s', ENDPOINT '%s', URL_STYLE 'path', USE_SSL false);
		SELECT count(*), count(DISTINCT id) FROM read_json('%s/topics/a/*/*.ndjson.zst', union_by_name = true)`,
		s3.AccessKey, s3.SecretKey, s3.Region, strings.TrimPrefix(s3.Endpoint, "http://"), s3.URL("log"))
	out, err := exec.Command("duckdb", "-unsigned", "-csv", "-noheader", "-c", query).CombinedOutput()
	if err != nil || !strings.HasSuffix(string(out), "\n1500,1500\n") {
		t.Fatalf("%s: %v", out, err)
	}

	_, noBucket := Open(t.TempDir(), withTier("s3://no-such-bucket/log"))
	t.Setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
	_, refused := Open(t.TempDir(), withTier(s3.URL("log")))
	if !strings.Contains(fmt.Sprint(noBucket), "bucket") || !strings.Contains(fmt.Sprint(refused), "credentials") ||
		strings.Contains(fmt.Sprint(refused), "a-wrong-secret") {
		t.Fatalf("no bucket: %v\nwrong secret: %v", noBucket, refused)
	}
}
