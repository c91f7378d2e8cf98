// Package tokens makes, checks and revokes bearer tokens. Only the SHA-256 of
// a secret is kept: a secret has 130 random bits, so a slow hash adds nothing.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"footfall/ingest"
	"footfall/logstore"
)

// Scope is something that a token may do.
type Scope string

// The scopes. Admin includes the other two.
const (
	Write Scope = "write"
	Read  Scope = "read"
	Admin Scope = "admin"
)

// MaxTokens bounds the stored tokens.
const MaxTokens = 1000

const (
	keyPrefix     = "tokens/"
	formatVersion = 1
)

// Errors, to be tested with errors.Is. A bad Spec is logstore.ErrInvalid.
var (
	ErrUnknown = errors.New("no such token")
	ErrExists  = errors.New("a token has this name")
	ErrRevoked = errors.New("the token was revoked")
)

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// Spec is what a token is made for.
type Spec struct {
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Topics confines the read scope. Empty means every topic.
	Topics []string `json:"topics,omitempty"`
}

// Info describes a token without its secret.
type Info struct {
	Spec
	CreatedAt time.Time `json:"created_at"`
}

// Created is a new token. Its secret cannot be had again.
type Created struct {
	Info
	Secret string `json:"token"`
}

// Token is a token in use. It never changes, except to be revoked.
type Token struct {
	Info
	life   context.Context
	revoke context.CancelFunc
}

type hash = [sha256.Size]byte

type stored struct {
	Version int    `json:"version"`
	Hash    []byte `json:"sha256"`
	Info
}

// Store holds every token in memory, and durably in the log's state.
type Store struct {
	state logstore.State
	root  hash

	// changing puts Create and Revoke in order. It is held across a sync,
	// which mu never is, so checking a token never waits for the disk.
	changing sync.Mutex
	byName   map[string]hash

	mu     sync.RWMutex
	byHash map[hash]*Token
}

// NewSecret returns a random secret.
func NewSecret() string { return ingest.TokenPrefix + rand.Text() }

// Open loads the stored tokens. adminSecret is the operator's own token, which
// has every scope and is neither stored, listed nor revocable.
func Open(ctx context.Context, state logstore.State, adminSecret string) (*Store, error) {
	if adminSecret == "" {
		return nil, errors.New("the admin token is empty: set --admin-token, or leave it out to have one made")
	}
	values, err := state.List(ctx, keyPrefix)
	if err != nil {
		return nil, fmt.Errorf("load tokens: %w", err)
	}
	s := &Store{state: state, root: sha256.Sum256([]byte(adminSecret)), byName: map[string]hash{}, byHash: map[hash]*Token{}}
	for key, value := range values {
		var entry stored
		err := json.Unmarshal(value, &entry)
		if entry.Version > formatVersion {
			return nil, fmt.Errorf("%s has format %d, and this build reads %d: upgrade footfall", key, entry.Version, formatVersion)
		}
		if err != nil || len(entry.Hash) != sha256.Size {
			return nil, fmt.Errorf("%s is not a stored token: restore the data folder from a backup", key)
		}
		s.add(hash(entry.Hash), entry.Info)
	}
	s.byHash[s.root] = &Token{Info: Info{Spec: Spec{Scopes: []Scope{Admin}}}, life: context.WithoutCancel(ctx)}
	return s, nil
}

func (s *Store) add(h hash, info Info) {
	token := &Token{Info: info}
	token.life, token.revoke = context.WithCancel(context.Background())
	s.byName[info.Name] = h
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byHash[h] = token
}

func (s *Store) get(h hash) *Token {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byHash[h]
}

// Lookup returns the token with this secret, or nil. Its timing depends on the
// hash alone, which says nothing of any secret.
func (s *Store) Lookup(secret string) *Token {
	if token := s.get(sha256.Sum256([]byte(secret))); token != nil && !token.Revoked() {
		return token
	}
	return nil
}

// Create makes a token and returns once it is durable.
func (s *Store) Create(ctx context.Context, spec Spec) (Created, error) {
	if err := spec.validate(); err != nil {
		return Created{}, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if _, taken := s.byName[spec.Name]; taken {
		return Created{}, fmt.Errorf("%w: %s", ErrExists, spec.Name)
	}
	if len(s.byName) >= MaxTokens {
		return Created{}, fmt.Errorf("%w token: there are %d already; revoke some", logstore.ErrInvalid, MaxTokens)
	}
	created := Created{Info: Info{Spec: spec, CreatedAt: time.Now().UTC().Truncate(time.Millisecond)}, Secret: NewSecret()}
	h := sha256.Sum256([]byte(created.Secret))
	value, err := json.Marshal(stored{Version: formatVersion, Hash: h[:], Info: created.Info})
	if err != nil {
		return Created{}, err
	}
	if err := s.state.Put(ctx, map[string][]byte{keyPrefix + spec.Name: value}); err != nil {
		return Created{}, err
	}
	s.add(h, created.Info)
	return created, nil
}

// Revoke ends a token at once. If that cannot be made durable, the token stays
// refused and listed, so that the call can be repeated.
func (s *Store) Revoke(ctx context.Context, name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	h, ok := s.byName[name]
	if !ok {
		return fmt.Errorf("%w: %.80q", ErrUnknown, name)
	}
	if h == s.root {
		return fmt.Errorf("%w request: %s is in use as --admin-token; change that first", logstore.ErrInvalid, name)
	}
	s.get(h).revoke()
	if err := s.state.Put(ctx, map[string][]byte{keyPrefix + name: nil}); err != nil {
		return err
	}
	delete(s.byName, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byHash, h)
	return nil
}

// List describes the stored tokens, by name.
func (s *Store) List() []Info {
	s.mu.RLock()
	defer s.mu.RUnlock()
	list := []Info{}
	for token := range maps.Values(s.byHash) {
		if token.Name != "" {
			list = append(list, token.Info)
		}
	}
	slices.SortFunc(list, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (s Spec) validate() error {
	if !tokenName.MatchString(s.Name) {
		return fmt.Errorf("%w token name %.80q: use 1 to 64 letters, digits and _.- with a letter or digit first", logstore.ErrInvalid, s.Name)
	}
	if len(s.Scopes) == 0 || slices.ContainsFunc(s.Scopes, func(scope Scope) bool { return scope != Write && scope != Read && scope != Admin }) {
		return fmt.Errorf("%w scopes %.40q: use one or more of write, read and admin", logstore.ErrInvalid, s.Scopes)
	}
	if len(s.Topics) > 0 && (!slices.Contains(s.Scopes, Read) || slices.Contains(s.Scopes, Admin)) {
		return fmt.Errorf("%w token: topics confine the read scope, so give read and leave out admin", logstore.ErrInvalid)
	}
	for _, topic := range s.Topics {
		if err := logstore.ValidateTopicName(topic); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether the token has a scope.
func (t *Token) Has(scope Scope) bool {
	return slices.Contains(t.Scopes, scope) || slices.Contains(t.Scopes, Admin)
}

// Confined reports whether the token sees only some topics.
func (t *Token) Confined() bool { return len(t.Topics) > 0 }

// Sees reports whether a topic is within the token's reach.
func (t *Token) Sees(topic string) bool { return !t.Confined() || slices.Contains(t.Topics, topic) }

// Revoked reports whether the token has been revoked.
func (t *Token) Revoked() bool { return t.life.Err() != nil }

// AfterRevoke calls f in a goroutine of its own once the token is revoked,
// unless stop comes first.
func (t *Token) AfterRevoke(f func()) (stop func() bool) { return context.AfterFunc(t.life, f) }
