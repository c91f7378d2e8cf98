package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"footfall/internal/vfs"
	"footfall/logstore/dupkeys"
)

// recentKeys is how many of the newest keys every event is checked against.
const recentKeys = 4_000_000

// keyStore is this gateway's copy of the duplicate keys. Only Find is safe for
// concurrent use.
type keyStore struct {
	*dupkeys.Store
	address  address // of the keys topic
	dir      string
	manifest manifest
	unsaved  *checkpoint
}

// manifest says which files hold keys, and of which offsets.
type manifest struct {
	Version int `json:"version"`
	// Topic is the keys topic that this is a copy of.
	Topic uuid.UUID       `json:"topic"`
	Runs  []dupkeys.Run   `json:"runs"`
	Marks map[string]mark `json:"marks"`
	// Current is when it last had all that the keys topic had.
	Current time.Time `json:"current"`
}

func (k *keyStore) manifestPath() string { return filepath.Join(k.dir, "keys.json") }
func (k *keyStore) runsDir() string      { return filepath.Join(k.dir, "keys") }

// readManifest starts afresh unless there is a sound copy of this very topic.
func (k *keyStore) readManifest() error {
	if err := os.MkdirAll(k.runsDir(), 0o700); err != nil {
		return err
	}
	data, err := vfs.ReadFile(vfs.OS{}, k.manifestPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	sound := json.Unmarshal(data, &k.manifest) == nil && k.manifest.Topic == k.address.id
	if k.manifest.Version > formatVersion {
		return fmt.Errorf("%s has format %d and this Footfall reads up to %d: upgrade it", k.manifestPath(), k.manifest.Version, formatVersion)
	}
	for _, run := range k.manifest.Runs {
		info, err := os.Stat(filepath.Join(k.runsDir(), run.Name()))
		sound = sound && err == nil && info.Size() == run.Bytes()
	}
	if !sound {
		k.manifest = manifest{Version: formatVersion, Topic: k.address.id}
	}
	return nil
}

// save puts a manifest into effect. After a failure, new runs are left for the
// next start to remove: the manifest may have reached the disk after all.
func (k *keyStore) save(m manifest) error {
	if err := vfs.WriteFile(vfs.OS{}, k.manifestPath(), encode(m)); err != nil {
		return err
	}
	k.manifest = m
	k.Install(m.Runs)
	return nil
}

func (k *keyStore) saveCheckpoint(c *checkpoint, behind bool) error {
	m := k.manifest
	if m.Marks = map[string]mark{}; !behind {
		m.Current = time.Now()
	}
	for p, mark := range c.marks {
		m.Marks[p.id] = mark
	}
	if count := len(c.keys.places); count > 0 {
		run, err := k.Write(maps.Keys(c.keys.places), count, c.keys.maxClaimedMs, time.Now())
		if err != nil {
			return err
		}
		m.Runs = append(slices.Clip(m.Runs), run)
	}
	return k.save(m)
}

// compact merges and expires runs until there is nothing to do.
func (k *keyStore) compact(ctx context.Context) error {
	for {
		change, err := k.Compact(ctx, time.Now(), math.MaxInt64)
		if change == nil || err != nil {
			return err
		}
		m := k.manifest
		m.Runs = change.Apply(m.Runs)
		if err := k.save(m); err != nil {
			return err
		}
	}
}

// Close closes the files, if they were opened.
func (k *keyStore) Close() {
	if k.Store != nil {
		k.Store.Close()
	}
}
