package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"footfall/consumer"
	"footfall/internal/client"
	"footfall/internal/sizing"
	"footfall/internal/units"
	"footfall/logstore"
)

type sizeCommand struct {
	Files           []string `arg:"" optional:"" name:"file" help:"Log files with a timestamp in each line, plain or gzipped; - is standard input."`
	Topic           []string `placeholder:"NAME" help:"Measure these topics of a running server."`
	WriteMbps       float64  `placeholder:"W" help:"The peak write rate in MB/s."`
	WriteMibps      float64  `placeholder:"W" help:"The same in MiB/s."`
	EventsPerSecond float64  `placeholder:"N" help:"The same in events."`

	Replicas   int            `default:"3" help:"Copies of each event."`
	Consumers  int            `default:"1" help:"Consumer groups."`
	Lagging    int            `default:"0" help:"Readers that are behind the page cache."`
	Servers    int            `placeholder:"N" help:"Servers that share the load (default: as many as replicas)."`
	Retention  units.Duration `default:"7d" help:"How long events are kept."`
	Cache      units.Size     `default:"16GiB" help:"The page cache of one server."`
	EventBytes float64        `placeholder:"N" help:"The size of an event (default: a topic's own, else 1000)."`
	DateOrder  string         `enum:",dmy,mdy" default:"" help:"How to read 01/02/2027 in a file: dmy or mdy."`
	Listing
	Remote
}

type sizeReport struct {
	sizing.Plan
	Traffic *sizing.Traffic `json:"traffic,omitempty"`
}

func (c *sizeCommand) Validate() error {
	given := 0
	for _, set := range []bool{len(c.Files) > 0, len(c.Topic) > 0, c.WriteMbps != 0, c.WriteMibps != 0, c.EventsPerSecond != 0} {
		if set {
			given++
		}
	}
	if given != 1 {
		return errors.New("give one of: --write-mbps, --write-mibps or --events-per-second above zero, --topic, or log files")
	}
	return c.load(&sizing.Traffic{PlanFor: 1}, 0).Validate() // before a long file is read
}

// load takes the rate from a figure if one was given, and else from traffic.
func (c *sizeCommand) load(traffic *sizing.Traffic, eventBytes float64) sizing.Load {
	load := sizing.Load{
		Replicas: c.Replicas, Consumers: c.Consumers, Lagging: c.Lagging, Servers: cmp.Or(c.Servers, c.Replicas),
		Retention: time.Duration(c.Retention), CacheBytes: int64(c.Cache), EventBytes: cmp.Or(c.EventBytes, eventBytes, 1000),
	}
	events := c.EventsPerSecond
	if traffic != nil {
		events, load.MeanWriteMBps = cmp.Or(events, traffic.PlanFor), traffic.Mean*load.EventBytes/1e6
	}
	load.WriteMBps = cmp.Or(c.WriteMbps, c.WriteMibps*(1<<20)/1e6, events*load.EventBytes/1e6)
	return load
}

func (c *sizeCommand) Run(p *process) error {
	traffic, eventBytes, err := c.measure(p)
	if err != nil {
		return err
	}
	report := sizeReport{c.load(traffic, eventBytes).Plan(), traffic}
	if traffic != nil && !c.JSON {
		fmt.Fprintln(p.stdout, traffic.Draw())
		if err := c.print(p, nil, func(row func(...any)) { trafficRows(traffic, row) }); err != nil {
			return err
		}
	}
	return c.print(p, report, func(row func(...any)) { c.planRows(report.Plan, row) })
}

// measure returns nil where the rate is given as a figure.
func (c *sizeCommand) measure(p *process) (_ *sizing.Traffic, eventBytes float64, err error) {
	scanner := sizing.LogScanner{DateOrder: c.DateOrder, Now: time.Now()}
	bytes := 0
	for _, name := range c.Files {
		if err := scanFile(p, &scanner, name); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(c.Topic) > 0 {
		err = c.call(func(server *client.Client) error {
			for _, name := range c.Topic {
				if _, err := server.Topic(p.ctx, name); err != nil {
					return err
				}
			}
			return consumer.Follow(p.ctx, server, consumer.Options{Topics: c.Topic, Once: true, Logger: p.logger()},
				func(_ context.Context, batch consumer.Batch) (err error) {
					bytes += len(batch.Lines)
					for line := range batch.All() {
						received, _ := logstore.LineReceived(line)
						err = cmp.Or(err, scanner.Add(received))
					}
					return err
				})
		})
	}
	if err != nil || len(c.Files)+len(c.Topic) == 0 {
		return nil, 0, err
	}
	traffic, err := scanner.Traffic()
	switch {
	case err != nil && scanner.Skipped > 0:
		return nil, 0, errors.New("no line has a date and a time to the second, such as 2027-01-02T13:04:05Z, 02/Jan/2027:13:04:05 or Unix time")
	case err != nil:
		return nil, 0, err
	case scanner.Skipped > 0:
		fmt.Fprintf(p.stderr, "Lines left out for having no timestamp: %d\n", scanner.Skipped)
	}
	return &traffic, float64(bytes) / float64(traffic.Events), nil
}

func scanFile(p *process, scanner *sizing.LogScanner, name string) error {
	in := io.NopCloser(p.stdin)
	if name != "-" {
		var err error
		if in, err = os.Open(name); err != nil {
			return err
		}
	}
	defer in.Close()
	defer context.AfterFunc(p.ctx, func() { in.Close() })()
	text, err := openText(in)
	if err == nil {
		err = scanner.Scan(text)
	}
	return cmp.Or(p.ctx.Err(), err)
}

// figure keeps three significant digits of a small number, and all whole ones of a large.
func figure(v float64) string {
	if v == 0 {
		return "0"
	}
	scale := math.Pow10(max(0, 2-int(math.Floor(math.Log10(v)))))
	return humanize.Commaf(math.Round(v*scale) / scale)
}

func trafficRows(t *sizing.Traffic, row func(...any)) {
	row("TRAFFIC", "EVENTS/S", "FROM (UTC)")
	row(fmt.Sprintf("mean of %s events", humanize.Comma(t.Events)), figure(t.Mean), t.From.Format(time.DateTime))
	for _, name := range sizing.PercentileNames() {
		row(name+" second", figure(float64(t.Percentiles[name])), "")
	}
	row("peak second", figure(t.Peak.Rate), t.Peak.From.Format(time.DateTime))
	for _, peak := range t.Sustained {
		row("busiest "+units.Duration(time.Duration(peak.Seconds)*time.Second).String(), figure(peak.Rate), peak.From.Format(time.DateTime))
	}
	if row(); t.LoneSpike {
		row("The peak is a lone spike, so the plan is for the busiest ten seconds.")
	} else {
		row("The peak is no lone spike, so the plan is for it.")
	}
	row()
}

func (c *sizeCommand) planRows(plan sizing.Plan, row func(...any)) {
	row(fmt.Sprintf("AT %s MB/s, %d REPLICAS", figure(plan.WriteMBps), c.Replicas), "IN ALL", fmt.Sprintf("EACH OF %d", plan.Servers))
	both := func(name string, of func(sizing.Needs) float64) {
		row(name, figure(of(plan.Needs)), figure(of(plan.PerServer)))
	}
	both("disk, MB/s", func(n sizing.Needs) float64 { return n.DiskMBps })
	both("network in, MB/s", func(n sizing.Needs) float64 { return n.NetworkInMBps })
	both("network out, MB/s", func(n sizing.Needs) float64 { return n.NetworkOutMBps })
	both("memory for 30 s of writes, GB", func(n sizing.Needs) float64 { return n.MemoryGB })
	both("storage for "+c.Retention.String()+", GB", func(n sizing.Needs) float64 { return n.StorageGB })
	both("page cache for a minute of tail, GiB", func(n sizing.Needs) float64 { return n.CacheGiBPerMinute })
	both("minutes of tail in "+c.Cache.String()+" a server", func(n sizing.Needs) float64 { return n.TailMinutes })
	drives := func(kind string, all, each sizing.Drives) {
		cell := func(iops, drives float64) string { return figure(iops) + " (" + figure(drives) + ")" }
		row(kind+" IOPS (drives)", cell(all.IOPS, all.Drives), cell(each.IOPS, each.Drives))
		row(kind+" IOPS (drives) with a tier", cell(all.IOPSWithTier, all.DrivesWithTier), cell(each.IOPSWithTier, each.DrivesWithTier))
	}
	drives("HDD", plan.HDD, plan.PerServer.HDD)
	drives("SSD", plan.SSD, plan.PerServer.SSD)
	verdict := "will not do:"
	if plan.OneMachine.Fits {
		verdict = "will do,"
	}
	row()
	row(fmt.Sprintf("At %s events a second, one Footfall machine %s %s.", figure(plan.OneMachine.EventsPerSecond), verdict, plan.OneMachine.Why))
}
