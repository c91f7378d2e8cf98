package ingest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"footfall/internal/vfs"
	"footfall/logstore"
)

// SaltBytes is the size of a salt.
const SaltBytes = 32

// SaltStore keeps the secret that visitor hashes are made with. Once a day's
// salt is forgotten, nobody can tie that day's hashes to an address.
type SaltStore interface {
	// Salt returns the salt of the UTC day that starts at day, and makes it if
	// there is none. It forgets the salts of earlier days.
	Salt(ctx context.Context, day time.Time) ([]byte, error)
}

const oneDay = 24 * time.Hour

// daySalt is a day's salt, and the content of the salt file.
type daySalt struct {
	Version int       `json:"version"`
	Day     time.Time `json:"day"`
	Salt    []byte    `json:"salt"`
}

const saltVersion = 1

// serves also holds for the day before: a request from just before midnight may
// come second, and must not replace the new salt.
func (s *daySalt) serves(day time.Time) bool {
	return s != nil && (s.Day.Equal(day) || s.Day.Equal(day.Add(oneDay)))
}

func newSalt() []byte {
	salt := make([]byte, SaltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return salt
}

// saltCache asks its store once a day.
type saltCache struct {
	store   SaltStore
	asking  sync.Mutex
	current atomic.Pointer[daySalt]
}

func (c *saltCache) at(ctx context.Context, nowMs int64) ([]byte, error) {
	day := time.UnixMilli(nowMs - nowMs%oneDay.Milliseconds()).UTC()
	if current := c.current.Load(); current.serves(day) {
		return current.Salt, nil
	}
	c.asking.Lock()
	defer c.asking.Unlock()
	if current := c.current.Load(); current.serves(day) {
		return current.Salt, nil
	}
	salt, err := c.store.Salt(ctx, day)
	if err == nil && len(salt) == 0 {
		err = errors.New("the store gave an empty one")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: no salt for visitor hashes: %w", logstore.ErrUnavailable, err)
	}
	c.current.Store(&daySalt{Day: day, Salt: salt})
	return salt, nil
}

// Run replaces the salt within a minute of midnight, whether or not a request
// comes, until ctx ends. It looks at the clock each time because a timer set for
// midnight would miss a clock that jumps, or a machine that sleeps.
func (in *Ingester) Run(ctx context.Context) {
	for tick := time.Tick(time.Minute); ctx.Err() == nil; {
		_, _ = in.salts.at(ctx, in.now().UnixMilli()) // A request that needs the salt reports a failure.
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// memorySalts leaves the keeping to saltCache.
type memorySalts struct{}

func (memorySalts) Salt(context.Context, time.Time) ([]byte, error) { return newSalt(), nil }

// FileSalts keeps the current salt in one file, which the next day's replaces.
func FileSalts(files vfs.FS, path string) SaltStore {
	return &fileSalts{files: files, path: path}
}

type fileSalts struct {
	mu    sync.Mutex
	files vfs.FS
	path  string
}

func (f *fileSalts) Salt(_ context.Context, day time.Time) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := vfs.ReadFile(f.files, f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the salt: %w", err)
	}
	// A damaged file is replaced. That splits one day's visitors in two, where
	// refusing would turn their events away.
	var stored daySalt
	err = json.Unmarshal(data, &stored)
	if stored.Version > saltVersion {
		return nil, fmt.Errorf("%s has format version %d and this Footfall reads %d: upgrade it, or delete the file",
			f.path, stored.Version, saltVersion)
	}
	if err == nil && len(stored.Salt) == SaltBytes && stored.serves(day) {
		return stored.Salt, nil
	}
	stored = daySalt{Version: saltVersion, Day: day, Salt: newSalt()}
	if data, err = json.Marshal(stored); err == nil {
		err = vfs.WriteFile(f.files, f.path, data)
	}
	if err != nil {
		return nil, fmt.Errorf("write the salt: %w", err)
	}
	return stored.Salt, nil
}
