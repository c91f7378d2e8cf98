package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	catchUpPatience = 2 * time.Second
	// After a failed catch-up, readers go without for this long, so that one
	// broker that is down does not slow every read.
	catchUpRest = 3 * time.Second
)

// catchUp waits until this gateway shows all that any gateway had acknowledged
// before the call. It is a best effort: without it the view is right but older.
func (l *Log) catchUp(ctx context.Context) {
	done := make(chan struct{})
	for queue := l.catchUps; ; queue = nil {
		select {
		case queue <- done:
			continue
		case <-done:
		case <-ctx.Done():
		case <-l.life.Done():
		}
		return
	}
}

// serveCatchUps lets all callers that are waiting share one round trip.
func (l *Log) serveCatchUps() {
	for {
		var waiting []chan struct{}
		select {
		case done := <-l.catchUps:
			waiting = append(waiting, done)
		case <-l.life.Done():
			return
		}
		for more := true; more; {
			select {
			case done := <-l.catchUps:
				waiting = append(waiting, done)
			default:
				more = false
			}
		}
		if !l.resting() && l.reachEnds() != nil {
			l.catchUpFailed.Store(new(time.Now()))
		}
		for _, done := range waiting {
			close(done)
		}
	}
}

// resting reports whether a catch-up has just failed.
func (l *Log) resting() bool {
	failed := l.catchUpFailed.Load()
	return failed != nil && time.Since(*failed) < catchUpRest
}

func (l *Log) reachEnds() error {
	ctx, cancel := context.WithTimeout(l.life, catchUpPatience)
	defer cancel()
	for {
		known := l.catalog.Load()
		ends, err := l.cluster.offsets(ctx, latest, append(addresses(known.partitions), l.state.address)...)
		if err := l.state.await(ctx, ends[l.state.address]); err != nil {
			return err
		}
		// A new partition takes a moment to be known to every broker.
		young := isAny(err, kerr.UnknownTopicOrPartition, kerr.NotLeaderForPartition)
		if l.catalog.Load() != known && ctx.Err() == nil || young && pause(ctx, retryPause) {
			continue
		}
		for _, p := range known.partitions {
			if err := l.reach(ctx, p, ends[p.address]); err != nil {
				return err
			}
		}
		return err
	}
}

// drawsNear waits while a partition is behind, and reports whether that ended.
func (l *Log) drawsNear(ctx context.Context, p *partition) bool {
	return !p.behind() || l.awaitFollower(ctx, func() bool { return !p.behind() }) == nil
}

// reach waits until a partition is judged up to an offset.
func (l *Log) reach(ctx context.Context, p *partition, end int64) error {
	return l.awaitFollower(ctx, func() bool { return p.end.Load() >= end })
}
