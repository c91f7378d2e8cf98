package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"footfall/internal/vfs"
)

// Files in the data folder by which commands find the server that uses it.
const (
	AdminTokenFile = "admin-token"
	runningFile    = "server.json"
	runningVersion = 1
)

// ErrNotRunning is a data folder that no server is using.
var ErrNotRunning = errors.New("no server is running")

// Running says how to reach the server that uses a data folder.
type Running struct {
	Version   int    `json:"version"`
	PublicURL string `json:"public_url"`
	AdminURL  string `json:"admin_url"`
	// TokenInFile is false where the operator supplied the admin token.
	TokenInFile bool `json:"token_in_file"`
}

// Announce records r in dir for as long as the result is open. The file's lock
// is what counts: the file itself outlives a crash, and by then a stranger may
// listen at its address.
func (r Running) Announce(dir string) (io.Closer, error) {
	r.Version = runningVersion
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	// Overwriting in place needs no free space, so a server restarts on a full disk.
	file, err := os.OpenFile(filepath.Join(dir, runningFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err = file.Write(data); err == nil {
		err = errors.Join(file.Truncate(int64(len(data))), syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// FindRunning returns what the server that uses dir has announced, or ErrNotRunning.
func FindRunning(dir string) (Running, error) {
	file, err := os.Open(filepath.Join(dir, runningFile))
	if errors.Is(err, os.ErrNotExist) {
		return Running{}, ErrNotRunning
	} else if err != nil {
		return Running{}, err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err == nil {
		return Running{}, ErrNotRunning
	}
	var r Running
	if err := json.NewDecoder(file).Decode(&r); err != nil {
		return Running{}, fmt.Errorf("%s: %w", file.Name(), err)
	} else if r.Version > runningVersion {
		return Running{}, fmt.Errorf("%s is from a newer footfall: use the server's own binary", file.Name())
	}
	return r, nil
}

// ReadAdminToken reads the admin token that a first run made.
func ReadAdminToken(dir string) (string, error) {
	path := filepath.Join(dir, AdminTokenFile)
	data, err := vfs.ReadFile(vfs.OS{}, path)
	token := strings.Trim(string(data), " \t\r\n\ufeff")
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty: delete it, and the next start makes a new admin token", path)
	}
	return token, err
}
