package tokens

import (
	"testing"

	"footfall/logstore/disk"
	"footfall/logstore/disk/disktest"
	"footfall/logstore/logtest"
)

func TestStoresOnOneStateFollowEachOther(t *testing.T) {
	ctx, log := t.Context(), disktest.Open(t, disk.Options{})
	open := func(adminSecret string) *Store {
		s, err := Open(ctx, log, adminSecret)
		logtest.Must(t, err)
		return s
	}
	a, b := open("a"), open("b")
	create := func(name string) string {
		created, err := a.Create(ctx, Spec{Name: name, Scopes: []Scope{Read}})
		logtest.Must(t, err)
		return created.Secret
	}
	keptSecret, replacedSecret := create("kept"), create("replaced")
	logtest.Must(t, a.ShareAdmin(ctx, "gateway"))
	logtest.Must(t, b.Refresh(ctx))
	kept, replaced := b.Lookup(keptSecret), b.Lookup(replacedSecret)
	if kept == nil || replaced == nil || !b.Lookup("a").Has(Admin) || len(a.List()) != len(b.List()) {
		t.Fatalf("the other store has %v", b.List())
	}

	logtest.Must(t, a.Revoke(ctx, "replaced"))
	successor := create("replaced")
	logtest.Must(t, open("new").ShareAdmin(ctx, "gateway"))
	logtest.Must(t, b.Refresh(ctx))
	if kept.Revoked() || !replaced.Revoked() || b.Lookup(replacedSecret) != nil || b.Lookup(successor) == nil {
		t.Error("a token of the same name did not replace the old one, and that alone")
	}
	if b.Lookup("a") != nil || b.Lookup("new") == nil {
		t.Error("a gateway's new admin token did not replace its old one")
	}
}
