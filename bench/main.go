// Bench measures the footfall binary beside its peers. See README.md.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"footfall/bench/must"
	"footfall/bench/proc"
	"footfall/bench/report"
	"footfall/bench/scenario"
	"footfall/bench/system"
	"footfall/internal/kafkatest"
)

func main() {
	log.SetFlags(log.Ltime)
	if err := must.Catch(run); err != nil {
		log.Fatal(err)
	}
}

func run() {
	var o scenario.Options
	flag.Float64Var(&o.Seconds, "seconds", 3, "length of a run")
	flag.IntVar(&o.Runs, "runs", 3, "runs of which the median counts")
	flag.Uint64Var(&o.Seed, "seed", 1, "seed of the traffic")
	flag.IntVar(&o.Events, "events", 1_000_000, "events in the log that is read, exported or sized")
	flag.IntVar(&o.Small, "small", 20_000_000, "scale: events in the small log")
	flag.IntVar(&o.Large, "large", 100_000_000, "scale: events in the large log")
	flag.IntVar(&o.Window, "window", 10_000_000, "memory: events that fill the deduplication window")
	flag.DurationVar(&o.Long, "long", 10*time.Minute, "sale and bytes: length of the run")
	flag.Float64Var(&o.SaleRate, "sale-rate", 8400, "sale: events a second")
	flag.IntVar(&o.Workers, "workers", 2, "workers in each of the 15 groups")
	peers := flag.String("peers", ".", "run only the peers that match this `regexp`, out of\nnginx empty nats nats-sync kafka kafka-sync victorialogs zstd duckdb postgres")
	serveFlags := flag.String("serve", "", "more `flags` for every footfall serve")
	binary := flag.String("footfall", "", "measure this `binary` (default: build the one in ..)")
	scratch := flag.String("dir", "", "`folder` for data, on the disk to be measured (default: in $TOOLS)")
	asJSON := flag.Bool("json", false, "print one JSON object a scenario, and the Markdown on standard error")
	flag.Usage = usage
	flag.Parse()
	chosen := must.Get(scenario.Choose(flag.Args()))
	o.Peers = must.Get(regexp.Compile(*peers))
	must.Do(o.Validate())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	rig := &system.Rig{Tools: must.Get(kafkatest.ToolsDir(ctx)), ServeFlags: strings.Fields(*serveFlags), Footfall: *binary}
	must.Do(os.MkdirAll(rig.Tools, 0o750))
	if *scratch == "" {
		*scratch = rig.Tools // not the temporary folder, which is often in memory
	}
	rig.Work = must.Get(os.MkdirTemp(must.Get(filepath.Abs(*scratch)), "bench-"))
	defer os.RemoveAll(rig.Work)
	rig.Bridge = rig.Build(ctx, "bridge", "bridge")
	if rig.Footfall == "" {
		rig.Footfall = rig.Build(ctx, "footfall", "..")
	}
	var err error
	rig.ServerCore, rig.LoadCore, err = proc.Cores()
	must.Do(err)
	must.Do(rig.LoadCore.Pin(ctx))
	// The load blocks its thread in epoll, and readers need one of their own.
	runtime.GOMAXPROCS(2)
	debug.SetGCPercent(400)

	failed := false
	for _, s := range chosen {
		must.Do(ctx.Err())
		log.Print(s.Name, ": ", s.About)
		result := s.Run(ctx, rig, o)
		failed = failed || result.Error != ""
		show(result, *asJSON)
	}
	if failed {
		must.Do(errors.New("a scenario failed"))
	}
}

func show(result *report.Report, asJSON bool) {
	if asJSON {
		must.Do(json.NewEncoder(os.Stdout).Encode(result))
		fmt.Fprint(os.Stderr, result.Markdown())
	} else {
		fmt.Print(result.Markdown())
	}
}

func usage() {
	fmt.Fprint(os.Stderr, "Usage: go run . [flags] [scenario ...]\n\nScenarios (those with * run only when named):\n")
	for _, s := range scenario.All() {
		mark := " "
		if s.Long {
			mark = "*"
		}
		fmt.Fprintf(os.Stderr, " %s %-10s %s\n", mark, s.Name, s.About)
	}
	fmt.Fprint(os.Stderr, "\nFlags:\n")
	flag.PrintDefaults()
}
