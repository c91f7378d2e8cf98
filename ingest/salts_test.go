package ingest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
)

func TestFileSalts(t *testing.T) {
	path, today := filepath.Join(t.TempDir(), "salt"), noon.Truncate(oneDay)
	salt := func(days int) string { // from a new store, as after a restart
		salt, err := FileSalts(vfs.OS{}, path).Salt(t.Context(), today.AddDate(0, 0, days))
		if err != nil || len(salt) != SaltBytes {
			t.Fatalf("%x, %v", salt, err)
		}
		return string(salt)
	}
	first := salt(0)
	equal(t, "after a restart", salt(0), first)
	second := salt(1)
	equal(t, "kept for another day", second == first, false)
	equal(t, "a late request for yesterday", salt(0), second)

	if err := os.WriteFile(path, []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, "after damage", salt(1) == second, false)
}

func TestWithoutASaltOnlyEventsThatNeedOneFail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "salt")
	if err := os.WriteFile(path, []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	f := setUp(t, Options{Salts: FileSalts(vfs.OS{}, path)})
	_, err := f.Native(t.Context(), []byte(`{"type":"e"}`), browser)
	if !errors.Is(err, logstore.ErrUnavailable) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	equal(t, "offset", f.store(`{"type":"e","visitor_id":"v"}`, browser).Offset, 0)
}

func TestTheSaltIsReplacedWithoutARequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "salt")
	synctest.Test(t, func(t *testing.T) { // Its clock starts at midnight.
		go newIngester(t, sink{}, Options{Salts: FileSalts(vfs.OS{}, path)}).Run(t.Context())
		after := func(d time.Duration) string {
			time.Sleep(d)
			synctest.Wait()
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
		first := after(0)
		equal(t, "before midnight", after(oneDay-time.Second), first)
		equal(t, "kept after midnight", after(time.Minute) == first, false)
	})
}
