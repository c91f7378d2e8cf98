//go:build integration

package objstore_test

import (
	"errors"
	"strings"
	"testing"

	"footfall/internal/objstore"
	"footfall/internal/testparts"
)

func TestIntegrationS3(t *testing.T) {
	server := testparts.S3(t)
	server.Setenv(t)
	store := open(t, server.URL("some/prefix/"))
	suite(t, store, 1, 2) // SeaweedFS takes seconds over each loser

	failsWith := func(t *testing.T, store objstore.Store, want string) {
		t.Helper()
		_, statErr := store.Stat(t.Context(), "a")
		_, listErr := store.List(t.Context(), "a")
		for _, err := range []error{statErr, listErr} {
			if err == nil || errors.Is(err, objstore.ErrNotFound) || !strings.Contains(err.Error(), want) ||
				strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), server.SecretKey) {
				t.Errorf("got %v, want %q and no secret", err, want)
			}
		}
	}
	t.Run("missing bucket", func(t *testing.T) { failsWith(t, open(t, "s3://missing"), "bucket missing does not exist") })
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Run("wrong "+variable, func(t *testing.T) {
			t.Setenv(variable, "hunter2")
			failsWith(t, open(t, server.URL("")), "credentials were refused")
		})
	}
	t.Run("outage", func(t *testing.T) {
		server.Stop()
		failsWith(t, store, "connection refused")
		server.Start()
		if got, err := objstore.GetBytes(t.Context(), store, "a.x"); err != nil || string(got) != "0123456789" {
			t.Errorf("after the restart: %q, %v", got, err)
		}
	})
}
