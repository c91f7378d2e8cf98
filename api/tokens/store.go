package tokens

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"footfall/logstore"
)

// KeyPrefix starts the key of each token in the log's state.
const KeyPrefix = "tokens/"

const formatVersion = 1

type hash = [sha256.Size]byte

type stored struct {
	Version int    `json:"version"`
	Hash    []byte `json:"sha256"`
	Info
}

// sharedState is a state that other gateways write to as well.
type sharedState interface {
	PutIfAbsent(ctx context.Context, key string, value []byte) ([]byte, error)
}

// Store holds every token in memory, and durably in the log's state.
type Store struct {
	state logstore.State
	root  *Token

	// changing puts Create, Revoke and Refresh in order. It is held across a
	// sync, which mu never is, so checking a token never waits for the disk.
	changing  sync.Mutex
	byName    map[string]*Token
	refreshes atomic.Uint64 // begun

	mu     sync.RWMutex
	byHash map[hash]*Token
}

// Open loads the stored tokens. adminSecret is the operator's own token, which
// has every scope and is neither stored, listed nor revocable.
func Open(ctx context.Context, state logstore.State, adminSecret string) (*Store, error) {
	if adminSecret == "" {
		return nil, errors.New("the admin token is empty: set --admin-token, or leave it out to have one made")
	}
	root := &Token{Info: Info{Spec: Spec{Scopes: []Scope{Admin}}}, hash: sha256.Sum256([]byte(adminSecret)), life: context.WithoutCancel(ctx)}
	s := &Store{state: state, root: root, byName: map[string]*Token{}, byHash: map[hash]*Token{}}
	if err := s.Refresh(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Refresh takes on what other gateways had created and revoked before the call.
// Callers that wait together share one look at the state.
func (s *Store) Refresh(ctx context.Context) error {
	before := s.refreshes.Load()
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.refreshes.Load() != before {
		return nil
	}
	s.refreshes.Add(1)
	values, err := s.state.List(context.WithoutCancel(ctx), KeyPrefix)
	if err != nil {
		return fmt.Errorf("load tokens: %w", err)
	}
	for name, token := range s.byName {
		if !bytes.Equal(values[KeyPrefix+name], token.value) {
			s.remove(token)
		}
		if s.byName[name] != nil {
			delete(values, KeyPrefix+name)
		}
	}
	for key, value := range values {
		err = errors.Join(err, s.add(key, value))
	}
	return err
}

func (s *Store) add(key string, value []byte) error {
	var entry stored
	err := json.Unmarshal(value, &entry)
	if entry.Version > formatVersion {
		return fmt.Errorf("%s has format %d, and this build reads %d: upgrade footfall", key, entry.Version, formatVersion)
	}
	if err != nil || len(entry.Hash) != sha256.Size {
		return fmt.Errorf("%s is not a stored token: restore the data folder from a backup", key)
	}
	token := &Token{Info: entry.Info, hash: hash(entry.Hash), value: value}
	token.life, token.revoke = context.WithCancel(context.Background())
	s.byName[token.Name] = token
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHash[token.hash] = token
	return nil
}

func (s *Store) remove(token *Token) {
	token.revoke()
	delete(s.byName, token.Name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byHash, token.hash)
}

// Lookup returns the token with this secret, or nil. Its timing depends on the
// hash alone, which says nothing of any secret.
func (s *Store) Lookup(secret string) *Token {
	h := sha256.Sum256([]byte(secret))
	if h == s.root.hash {
		return s.root
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if token := s.byHash[h]; token != nil && !token.Revoked() {
		return token
	}
	return nil
}

func encode(spec Spec, h hash) (Info, []byte, error) {
	info := Info{Spec: spec, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}
	value, err := json.Marshal(stored{Version: formatVersion, Hash: h[:], Info: info})
	return info, value, err
}

// Create makes a token and returns once it is durable.
func (s *Store) Create(ctx context.Context, spec Spec) (Created, error) {
	if err := spec.validate(); err != nil {
		return Created{}, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	taken := fmt.Errorf("%w: %s", ErrExists, spec.Name)
	if s.byName[spec.Name] != nil {
		return Created{}, taken
	}
	if len(s.byName) >= MaxTokens {
		return Created{}, fmt.Errorf("%w token: there are %d already; revoke some", logstore.ErrInvalid, MaxTokens)
	}
	key, secret := KeyPrefix+spec.Name, NewSecret()
	info, value, err := encode(spec, sha256.Sum256([]byte(secret)))
	if err != nil {
		return Created{}, err
	}
	winner := value
	if shared, ok := s.state.(sharedState); ok {
		winner, err = shared.PutIfAbsent(ctx, key, value)
	} else {
		err = s.state.Put(ctx, map[string][]byte{key: value})
	}
	if err != nil {
		return Created{}, err
	} else if !bytes.Equal(winner, value) {
		return Created{}, taken
	}
	return Created{Info: info, Secret: secret}, s.add(key, value)
}

// ShareAdmin stores the admin token under a name, in place of any other token
// of that name, so that other gateways take it too.
func (s *Store) ShareAdmin(ctx context.Context, name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if token := s.byName[name]; token != nil && token.hash == s.root.hash {
		return nil
	}
	_, value, err := encode(Spec{Name: name, Scopes: s.root.Scopes}, s.root.hash)
	if err == nil {
		err = s.state.Put(ctx, map[string][]byte{KeyPrefix + name: value})
	}
	if err != nil {
		return err
	}
	if old := s.byName[name]; old != nil {
		s.remove(old)
	}
	return s.add(KeyPrefix+name, value)
}

// Revoke ends a token at once. If that cannot be made durable, the token stays
// refused and listed, so that the call can be repeated.
func (s *Store) Revoke(ctx context.Context, name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	token := s.byName[name]
	if token == nil {
		return fmt.Errorf("%w: %.80q", ErrUnknown, name)
	}
	if token.hash == s.root.hash {
		return fmt.Errorf("%w request: %s is in use as --admin-token; change that first", logstore.ErrInvalid, name)
	}
	token.revoke()
	if err := s.state.Put(ctx, map[string][]byte{KeyPrefix + name: nil}); err != nil {
		return err
	}
	s.remove(token)
	return nil
}

// List describes the stored tokens, by name.
func (s *Store) List() []Info {
	s.mu.RLock()
	defer s.mu.RUnlock()
	list := make([]Info, 0, len(s.byHash))
	for _, token := range s.byHash {
		list = append(list, token.Info)
	}
	slices.SortFunc(list, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return list
}
