package scenario

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"footfall/bench/load"
	"footfall/bench/must"
	"footfall/bench/system"
)

// crew is goroutines that work beside the scenario's own.
type crew struct {
	group  *errgroup.Group
	cancel context.CancelFunc
}

// background starts n goroutines. The first to fail ends the others.
func (b *bench) background(n int, work func(ctx context.Context, worker int)) crew {
	stopped, cancel := context.WithCancel(b.ctx)
	group, ctx := errgroup.WithContext(stopped)
	for worker := range n {
		group.Go(func() error {
			if err := must.Catch(func() { work(ctx, worker) }); stopped.Err() == nil {
				return err
			}
			return nil
		})
	}
	return crew{group, cancel}
}

// wait lets the goroutines finish, and fails if one did.
func (c crew) wait() {
	defer c.cancel()
	must.Do(c.group.Wait())
}

// stop interrupts the goroutines, and fails if one did before.
func (c crew) stop() {
	c.cancel()
	c.wait()
}

// followers are readers that time each event from when it was due to be sent.
// Events carry that time cut to the millisecond, so a delay is overstated by up
// to one.
type followers struct {
	crew
	events, bytes atomic.Int64

	mu     sync.Mutex
	delays load.Histogram
}

func (fs *followers) sink() system.Sink {
	var text string // neighbouring events mostly share a time
	var sent time.Time
	lines := eachLine(func(line []byte) {
		if field := load.Field(line, `"time":"`); string(field) != text {
			text = string(field)
			sent = must.Get(time.Parse(time.RFC3339, text))
		}
		fs.delays.Add(time.Since(sent))
		fs.events.Add(1)
	})
	return system.Into(writer(func(p []byte) {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		fs.bytes.Add(int64(must.Get(lines.Write(p))))
	}))
}

// catchUp waits a while for the count of events to be reached, and returns the
// delays since the last call.
func (fs *followers) catchUp(events int) *load.Histogram {
	for giveUp := time.Now().Add(30 * time.Second); fs.events.Load() < int64(events) && time.Now().Before(giveUp); {
		time.Sleep(10 * time.Millisecond)
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delays := fs.delays
	fs.delays = load.Histogram{}
	return &delays
}

// groupCount is how many consumer groups a shop has.
const groupCount = 15

// followInGroups starts groups that each take every event.
func (b *bench) followInGroups(f *system.Footfall) *followers {
	fs := new(followers)
	fs.crew = b.background(groupCount*b.Workers, func(ctx context.Context, worker int) {
		group, sink := fmt.Sprint("loader", worker%groupCount), fs.sink()
		for receipt := ""; ; {
			receipt = f.Poll(ctx, group, worker, receipt, 30*time.Second, sink)
		}
	})
	return fs
}

// topicNames lists the topics of the traffic.
func topicNames() []string {
	return []string{"pageview", "search", "add_to_cart", "purchase", "engagement"}
}

// followTails starts a reader at the present end of each topic.
func (b *bench) followTails(f *system.Footfall) *followers {
	names := topicNames()
	fs := new(followers)
	cursors := make([]string, len(names))
	for i, name := range names {
		cursors[i] = f.Admin.Get(b.ctx, "/v1/topics/"+name+"/events?from=latest", fs.sink()).Header.Get("Footfall-Cursor")
	}
	fs.crew = b.background(len(names), func(ctx context.Context, i int) { f.Tail(ctx, names[i], cursors[i], fs.sink()) })
	return fs
}

// sendTo runs a load and returns the delays with which one reader of every
// topic got it.
func (b *bench) sendTo(fs *followers, f *system.Footfall, options load.Options) *load.Histogram {
	want := int(fs.events.Load())
	want += b.send(&f.System, options).Acked
	delays := fs.catchUp(want)
	if got := int(fs.events.Load()); got != want {
		fs.stop()
		must.Do(fmt.Errorf("tail readers got %d events of %d", got, want))
	}
	return delays
}
