// Package tokens makes, checks and revokes bearer tokens. Only the SHA-256 of
// a secret is kept: a secret has 130 random bits, so a slow hash adds nothing.
package tokens

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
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
	hash   hash
	value  []byte // as stored
	life   context.Context
	revoke context.CancelFunc
}

// NewSecret returns a random secret.
func NewSecret() string { return ingest.TokenPrefix + rand.Text() }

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
