package tokens_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"footfall/api/tokens"
	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
)

func open(t *testing.T, state logstore.State) *tokens.Store {
	t.Helper()
	store, err := tokens.Open(t.Context(), state, "root")
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func create(t *testing.T, store *tokens.Store, name string) string {
	t.Helper()
	created, err := store.Create(t.Context(), tokens.Spec{Name: name, Scopes: []tokens.Scope{tokens.Read}, Topics: []string{"a"}})
	if err != nil {
		t.Fatal(err)
	}
	return created.Secret
}

func TestTokensAndRevocationsLastAndNoSecretIsStored(t *testing.T) {
	log := disktest.Open(t, disk.Options{})
	store := open(t, log)
	kept, revoked := create(t, store, "kept"), create(t, store, "revoked")
	if err := store.Revoke(t.Context(), "revoked"); err != nil {
		t.Fatal(err)
	}
	for _, store := range []*tokens.Store{store, open(t, log)} {
		token := store.Lookup(kept)
		if token == nil || !token.Has(tokens.Read) || token.Has(tokens.Write) || !token.Sees("a") || token.Sees("b") {
			t.Errorf("the kept token is %+v", token)
		}
		if store.Lookup(revoked) != nil || store.Lookup("") != nil || len(store.List()) != 1 {
			t.Errorf("a token too many: %v", store.List())
		}
	}
	values, _ := log.List(t.Context(), "")
	for key, value := range values {
		if strings.Contains(key+string(value), strings.TrimPrefix(kept, "ffk_")) {
			t.Errorf("%s holds the secret", key)
		}
	}
}

type failing struct {
	logstore.State
	err error
}

func (f *failing) Put(ctx context.Context, changes map[string][]byte) error {
	if f.err != nil {
		return f.err
	}
	return f.State.Put(ctx, changes)
}

func TestFailedRevokeRefusesTheTokenAndCanBeRepeated(t *testing.T) {
	state := &failing{State: disktest.Open(t, disk.Options{})}
	store := open(t, state)
	secret := create(t, store, "leaked")
	state.err = logstore.ErrUnavailable
	if err := store.Revoke(t.Context(), "leaked"); !errors.Is(err, state.err) || store.Lookup(secret) != nil {
		t.Fatalf("Revoke = %v, and the token is %v", err, store.Lookup(secret))
	}
	state.err = nil
	if err := store.Revoke(t.Context(), "leaked"); err != nil || open(t, state).Lookup(secret) != nil {
		t.Fatalf("the second Revoke did not last: %v", err)
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	store := open(t, disktest.Open(t, disk.Options{}))
	read := []tokens.Scope{tokens.Read}
	for _, spec := range []tokens.Spec{
		{Name: "", Scopes: read},
		{Name: "../x", Scopes: read},
		{Name: "x"},
		{Name: "x", Scopes: []tokens.Scope{"root"}},
		{Name: "x", Scopes: read, Topics: []string{"Page View"}},
		{Name: "x", Scopes: []tokens.Scope{tokens.Write}, Topics: []string{"a"}},
		{Name: "x", Scopes: []tokens.Scope{tokens.Read, tokens.Admin}, Topics: []string{"a"}},
	} {
		if _, err := store.Create(t.Context(), spec); !errors.Is(err, logstore.ErrInvalid) {
			t.Errorf("Create(%+v) = %v", spec, err)
		}
	}
}

func TestOpenRefusesANewerFormatAndAnEmptyAdminToken(t *testing.T) {
	log := disktest.Open(t, disk.Options{})
	if _, err := tokens.Open(t.Context(), log, ""); err == nil {
		t.Error("an empty admin token was taken")
	}
	if err := log.Put(t.Context(), map[string][]byte{"tokens/x": []byte(`{"version":2}`)}); err != nil {
		t.Fatal(err)
	}
	if _, err := tokens.Open(t.Context(), log, "root"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("Open = %v", err)
	}
}
