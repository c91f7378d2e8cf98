package server

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	"footfall/consumer"
	"footfall/internal/vfs"
)

// What the data folder holds besides a built-in log.
const (
	saltFile    = "visitor-salt"
	gatewayFile = "gateway.json" // marks the folder of a gateway on Kafka
	keysDir     = "kafka-keys"
	spoolDir    = "spool"
)

const gatewayVersion = 1

// notes are what a gateway must know while Kafka is out of reach.
type notes struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// LogID is that of the log in Kafka, as last seen. Moved is that of the
	// folder's built-in log, once that has been copied there.
	LogID string `json:"log_id,omitempty"`
	Moved string `json:"moved,omitempty"`
	// Tokens and Salts are copies from the shared state, by key.
	Tokens map[string][]byte `json:"tokens,omitempty"`
	Salts  map[string][]byte `json:"salts,omitempty"`
}

// notebook keeps notes in gatewayFile.
type notebook struct {
	path  string
	mu    sync.Mutex
	notes notes // its maps are replaced, never changed
	saved notes
}

func openNotebook(dir string) (*notebook, error) {
	b := &notebook{path: filepath.Join(dir, gatewayFile)}
	data, err := vfs.ReadFile(vfs.OS{}, b.path)
	if err == nil {
		err = consumer.DecodeState(b.path, data, gatewayVersion, &b.saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	b.notes = b.saved
	b.notes.Version, b.notes.Name = gatewayVersion, cmp.Or(b.saved.Name, "gateway-"+strings.ToLower(rand.Text()[:8]))
	return b, nil
}

func (b *notebook) read() notes {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notes
}

// edit keeps the change in memory also if it cannot be saved.
func (b *notebook) edit(change func(*notes)) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes.Salts = maps.Clone(b.notes.Salts)
	if change(&b.notes); reflect.DeepEqual(b.notes, b.saved) {
		return nil
	}
	data, err := json.Marshal(b.notes)
	if err == nil {
		err = vfs.WriteFile(vfs.OS{}, b.path, data)
	}
	if err == nil {
		b.saved = b.notes
	}
	return err
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func holdsBuiltInLog(dir string) bool { return exists(dir, "manifest.0") || exists(dir, "manifest.1") }

// refuseGatewayFolder keeps a forgotten --kafka from starting a second history.
func refuseGatewayFolder(dir string) error {
	if !exists(dir, gatewayFile) {
		return nil
	}
	return fmt.Errorf("the data folder %s belongs to a gateway whose log is in Kafka: give --kafka, or another --data. "+
		"To use a built-in log here all the same, without the events in Kafka or in the spool, delete %s", dir, filepath.Join(dir, gatewayFile))
}
