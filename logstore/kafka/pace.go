package kafka

import (
	"context"
	"sync/atomic"
	"time"
)

// A record batch costs the gateway and the broker far more than an event in it,
// and a small one compresses badly. Events spread over many partitions, so under
// load both the producer and the follower wait for more of them. A fixed wait
// would delay a lone beacon too.
const (
	// A round stays open while each tick brings busyRecords, up to longestRound.
	roundTick    = time.Millisecond
	busyRecords  = 8
	longestRound = 10 * time.Millisecond

	// Above one record for each restPerRecord, every rest makes the next longer.
	restPerRecord = 100 * time.Microsecond
	longestRest   = 25 * time.Millisecond
)

// demand counts what waits for a worker, and wakes it when that begins.
type demand struct {
	count atomic.Int64
	begun chan struct{}
}

func newDemand() *demand { return &demand{begun: make(chan struct{}, 1)} }

func (d *demand) add(n int) {
	if d.count.Add(int64(n)) == int64(n) && n > 0 {
		signal(d.begun)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sendRounds tells the producer when to send what it holds. It never waits for a
// reply, so a slow broker does not hold up the others.
func (l *Log) sendRounds() {
	noWait, cancel := context.WithCancel(l.life)
	cancel()
	for busy := false; ; {
		select {
		case <-l.unsent.begun:
		case <-l.life.Done():
			return
		}
		for began, more := time.Now(), busy; more && time.Since(began) < longestRound; {
			before := l.unsent.count.Load()
			time.Sleep(roundTick)
			more = l.unsent.count.Load()-before >= busyRecords
		}
		busy = l.unsent.count.Swap(0) >= busyRecords
		_ = l.producer.Flush(noWait) // ends the lingering, and fails for not waiting
		if !busy {
			time.Sleep(roundTick)
		}
	}
}

// rest lets records gather after the follower has taken so many. It ends as soon
// as a caller waits for the follower, and is left out while there is a backlog.
func (l *Log) rest(records int) {
	d := min(time.Duration(records)*restPerRecord, longestRest)
	if d < roundTick || l.awaited.count.Load() > 0 || l.worstLag() > 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-l.awaited.begun:
	case <-l.life.Done():
	}
}

// awaitFollower returns once reached holds, or with the context's error.
func (l *Log) awaitFollower(ctx context.Context, reached func() bool) error {
	if reached() {
		return nil
	}
	l.awaited.add(1)
	defer l.awaited.add(-1)
	return l.progress.await(ctx, reached)
}

func (l *Log) worstLag() (worst int64) {
	for _, p := range l.catalog.Load().partitions {
		worst = max(worst, p.lag())
	}
	return worst
}
