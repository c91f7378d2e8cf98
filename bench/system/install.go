package system

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"footfall/bench/must"
	"footfall/bench/proc"
)

// Each is installed once, into a folder that has its version in the name.
const (
	natsServer   = "github.com/nats-io/nats-server/v2@v2.15.3"
	victoriaLogs = "github.com/VictoriaMetrics/VictoriaLogs/app/victoria-logs@v1.52.2"
	duckDB       = "duckdb==2.0.0"
)

// Build compiles the Go program in the folder dir, as a release is, into Work.
func (r *Rig) Build(ctx context.Context, name, dir string) string {
	binary := filepath.Join(r.Work, name)
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, ".")
	build.Dir, build.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	must.Get(proc.Output(build))
	return binary
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *Rig) goProgram(ctx context.Context, pinned string) string {
	pkg, version, _ := strings.Cut(pinned, "@")
	name := path.Base(strings.TrimSuffix(pkg, "/v2"))
	binary := filepath.Join(r.Tools, name+"-"+version, name)
	if !exists(binary) {
		log.Print("installing ", pinned)
		install := exec.CommandContext(ctx, "go", "install", pinned)
		install.Env = append(os.Environ(), "GOBIN="+filepath.Dir(binary))
		must.Get(proc.Output(install))
	}
	return binary
}

// Debian returns the last program that matches pattern. If there is none, root
// gets the package installed and anyone else is told to.
func (r *Rig) Debian(ctx context.Context, pkg, pattern string) string {
	found := must.Get(filepath.Glob(pattern))
	if len(found) == 0 && os.Geteuid() == 0 {
		log.Print("installing ", pkg)
		must.Get(proc.Output(exec.CommandContext(ctx, "apt-get", "install", "-qq", "-y", "--no-install-recommends", pkg)))
		found = must.Get(filepath.Glob(pattern))
	}
	if len(found) == 0 {
		must.Do(fmt.Errorf("there is no %s: run sudo apt-get install %s", pattern, pkg))
	}
	return found[len(found)-1]
}

// python returns an interpreter that has DuckDB.
func (r *Rig) python(ctx context.Context) string {
	venv := filepath.Join(r.Tools, strings.Replace(duckDB, "==", "-", 1))
	python, done := filepath.Join(venv, "bin", "python"), filepath.Join(venv, "installed")
	if !exists(done) {
		log.Print("installing ", duckDB)
		must.Get(proc.Output(exec.CommandContext(ctx, "python3", "-m", "venv", venv)))
		must.Get(proc.Output(exec.CommandContext(ctx, python, "-m", "pip", "install", "--quiet", duckDB)))
		must.Do(os.WriteFile(done, nil, 0o600))
	}
	return python
}
