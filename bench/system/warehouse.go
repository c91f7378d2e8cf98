package system

import (
	"context"
	"encoding/json"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"footfall/bench/must"
	"footfall/bench/proc"
)

const duckScript = `import duckdb, json, sys, time
db = duckdb.connect(config={"threads": 1, "preserve_insertion_order": False, "autoinstall_known_extensions": False})
db.execute("SET enable_progress_bar = false")
start = time.perf_counter()
count = db.execute(sys.argv[1]).fetchone()[0]
print(json.dumps([count, time.perf_counter() - start]))`

// DuckDB runs a statement that yields a count, on the server's core. The time
// leaves out the start of Python.
func (r *Rig) DuckDB(ctx context.Context, statement string) (count, seconds float64) {
	output := must.Get(proc.Output(r.ServerCore.Command(ctx, r.python(ctx), "-c", duckScript, statement)))
	var result [2]float64
	must.Do(json.Unmarshal([]byte(output), &result))
	return result[0], result[1]
}

// Postgres is a PostgreSQL server with default settings on the load's core.
type Postgres struct {
	URL string

	rig *Rig
	bin string
}

// Postgres starts a new database.
func (r *Rig) Postgres(ctx context.Context) *Postgres {
	addr, port := freeAddr(ctx)
	bin := filepath.Dir(r.Debian(ctx, "postgresql", "/usr/lib/postgresql/*/bin/initdb"))
	p := &Postgres{URL: "postgres://bench@" + addr + "/postgres?sslmode=disable", rig: r, bin: bin}

	// PostgreSQL refuses to run as root, and nobody may not reach into Work.
	dir := must.Get(os.MkdirTemp("", "footfall-bench-postgres-"))
	r.Defer(func() { _ = os.RemoveAll(dir) })
	var owner *syscall.Credential
	if os.Geteuid() == 0 {
		nobody := must.Get(user.Lookup("nobody"))
		uid, gid := must.Get(strconv.Atoi(nobody.Uid)), must.Get(strconv.Atoi(nobody.Gid))
		must.Do(os.Chown(dir, uid, gid))
		owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	start := func(program string, args ...string) *proc.Process {
		cmd := r.LoadCore.Command(context.WithoutCancel(ctx), append([]string{filepath.Join(bin, program), "-D", dir}, args...)...)
		cmd.Dir, cmd.SysProcAttr.Credential = dir, owner
		return must.Get(proc.Start(cmd, filepath.Join(r.TempDir(), "output")))
	}
	must.Get(start("initdb", "--username=bench", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync").Wait())
	server := start("postgres", "-h", "127.0.0.1", "-p", port, "-k", dir)
	r.Defer(func() { _ = server.Stop() })
	must.Do(server.Await(func() bool { return must.Catch(func() { p.SQL(ctx, "SELECT") }) == nil }))
	return p
}

// SQL runs commands with psql on the server's core, and returns what they print.
func (p *Postgres) SQL(ctx context.Context, commands ...string) string {
	argv := []string{filepath.Join(p.bin, "psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", p.URL}
	for _, command := range commands {
		argv = append(argv, "-c", command)
	}
	return must.Get(proc.Output(p.rig.ServerCore.Command(ctx, argv...)))
}
