package testparts

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// nobody is who runs PostgreSQL when the tests run as root, which it refuses.
const nobody = 65534

// PostgresServer is a PostgreSQL with one empty database. It has Stop and Start.
type PostgresServer struct {
	*process

	URL      string // postgres://user:password@127.0.0.1:port/postgres
	Password string

	origin    string
	databases int
}

// Postgres starts a PostgreSQL server that lasts until the test ends.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	s := &PostgresServer{process: newProcess(t), Password: "test-password"}
	port := freePorts(t, 1)[0]
	s.origin = "postgres://footfall:" + s.Password + "@127.0.0.1:" + port + "/"
	s.URL = s.origin + "postgres"
	passwordFile := filepath.Join(s.dir, "password")
	must(t, os.WriteFile(passwordFile, []byte(s.Password), 0o600))
	if os.Geteuid() == 0 {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(s.dir, nobody, nobody))
		must(t, os.Chown(passwordFile, nobody, nobody))
	}
	output, err := s.command("initdb", "--pgdata=data", "--username=footfall", "--pwfile="+passwordFile,
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	s.halt = syscall.SIGQUIT
	s.args = []string{"postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""}
	s.ready = func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, s.URL)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}
	s.Start()
	return s
}

// NewDatabase creates another empty database and returns its URL.
func (s *PostgresServer) NewDatabase(t testing.TB) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL)
	must(t, err)
	s.databases++
	name := "test" + strconv.Itoa(s.databases)
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
	must(t, err)
	must(t, conn.Close(t.Context()))
	return s.origin + name
}
