package objstore_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"footfall/internal/objstore"
)

func open(t *testing.T, url string) objstore.Store {
	t.Helper()
	store, err := objstore.Open(t.Context(), url)
	check(t, err)
	return store
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// suite is what every Store must do.
func suite(t *testing.T, store objstore.Store, races, racers int) {
	t.Helper()
	ctx := t.Context()
	for _, key := range []string{"a/b=1/c", "a/b=1/c", "a/b=10/c", "a.x", "z"} {
		check(t, objstore.PutBytes(ctx, store, key, []byte("0123456789")))
	}
	check(t, objstore.PutBytes(ctx, store, "empty", nil))

	t.Run("ranges", func(t *testing.T) {
		for want, span := range map[string][2]int64{
			"0123456789": {0, objstore.ToEnd}, "0": {0, 1}, "234": {2, 3}, "789": {7, objstore.ToEnd}, "89": {8, 50}, "": {3, 0},
		} {
			body, err := store.Get(ctx, "z", span[0], span[1])
			check(t, err)
			got, err := io.ReadAll(body)
			check(t, errors.Join(err, body.Close()))
			if string(got) != want {
				t.Errorf("range %v is %q, want %q", span, got, want)
			}
		}
		if _, err := store.Get(ctx, "z", 10, 1); err == nil {
			t.Error("a range past the end was served")
		}
		if got, err := objstore.GetBytes(ctx, store, "empty"); err != nil || len(got) != 0 {
			t.Errorf("the empty object is %q, %v", got, err)
		}
	})
	t.Run("list", func(t *testing.T) {
		for prefix, want := range map[string][]string{
			"": {"a.x", "a/b=1/c", "a/b=10/c", "empty", "z"}, "a/b=1": {"a/b=1/c", "a/b=10/c"}, "a/b=1/": {"a/b=1/c"}, "no/such/": nil,
		} {
			objects, err := store.List(ctx, prefix)
			check(t, err)
			var got []string
			for _, object := range objects {
				got = append(got, object.Key)
			}
			if !slices.Equal(got, want) {
				t.Errorf("prefix %q lists %q, want %q", prefix, got, want)
			}
		}
	})
	t.Run("delete", func(t *testing.T) {
		if object, err := store.Stat(ctx, "z"); err != nil || object.Size != 10 {
			t.Errorf("Stat gives %v, %v", object, err)
		}
		check(t, store.Delete(ctx, "z"))
		check(t, store.Delete(ctx, "z"))
		_, statErr := store.Stat(ctx, "z")
		_, getErr := store.Get(ctx, "z", 0, 1)
		if !errors.Is(statErr, objstore.ErrNotFound) || !errors.Is(getErr, objstore.ErrNotFound) {
			t.Errorf("a deleted object gives %v and %v", statErr, getErr)
		}
	})
	t.Run("a short body stores nothing", func(t *testing.T) {
		if err := store.Put(ctx, "short", strings.NewReader("abc"), 4); err == nil {
			t.Error("it was accepted")
		}
		if _, err := store.Stat(ctx, "short"); !errors.Is(err, objstore.ErrNotFound) {
			t.Errorf("Stat gives %v", err)
		}
	})
	t.Run("keys stay inside", func(t *testing.T) {
		for _, key := range []string{"../out", "/root", "a//b", ""} {
			if err := objstore.PutBytes(ctx, store, key, nil); err == nil {
				t.Errorf("key %q was accepted", key)
			}
		}
	})
	t.Run("one of many creators wins", func(t *testing.T) {
		for round := range races {
			key := fmt.Sprint("race/", round)
			errs := make([]error, racers)
			var race sync.WaitGroup
			for i := range errs {
				race.Go(func() { errs[i] = store.PutIfAbsent(ctx, key, strings.NewReader(fmt.Sprint(i)), 1) })
			}
			race.Wait()
			winner, err := objstore.GetBytes(ctx, store, key)
			check(t, err)
			for i, err := range errs {
				if won := string(winner) == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, objstore.ErrExists) {
					t.Fatalf("%s holds %s, and the creators got %v", key, winner, errs)
				}
			}
		}
	})
}

func TestFolder(t *testing.T) { suite(t, open(t, filepath.Join(t.TempDir(), "new", "store")), 10, 8) }

func TestRemovedFolderIsNotAMissingObject(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	check(t, os.RemoveAll(dir))
	if _, err := store.Stat(t.Context(), "a"); err == nil || errors.Is(err, objstore.ErrNotFound) {
		t.Errorf("Stat gives %v", err)
	}
}

func TestOpenSweepsOnlyOldStagedFiles(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	old, fresh := filepath.Join(dir, ".staging", "old"), filepath.Join(dir, ".staging", "fresh")
	check(t, errors.Join(os.WriteFile(old, nil, 0o600), os.WriteFile(fresh, nil, 0o600)))
	check(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))
	open(t, dir)
	if left, _ := filepath.Glob(filepath.Join(dir, ".staging", "*")); !slices.Equal(left, []string{fresh}) {
		t.Errorf("left %q", left)
	}
}

func TestOpenNamesTheFault(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("FOOTFALL_S3_USE_ROLE", "")
	for url, want := range map[string]string{
		"": "name a folder", "gs://bucket": "not supported", "s3://": "empty", "s3://bucket/../x": "invalid object key",
		"s3://key:hunter2@bucket/x": "AWS_ACCESS_KEY_ID", "s3://key:hun/hunter2@bucket": "AWS_ACCESS_KEY_ID", "S3://bucket": "no S3 credentials",
	} {
		_, err := objstore.Open(t.Context(), url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q and no secret", url, err, want)
		}
	}
}
