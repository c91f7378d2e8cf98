package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/logstore"
)

const (
	heartbeatEvery = time.Second
	// takeOverAfter is above heartbeatEvery plus patience, by when a leader that
	// is cut off has stopped by itself. Only the fence is relied on.
	takeOverAfter = 6 * time.Second
)

// office is the value of leaderKey. The leader writes under epoch 0 of Producer.
// A successor writes its own office as the first record of epoch 1 of that same
// producer. The broker stores only the first such claim, since any other looks
// like its retry, and from then on refuses epoch 0.
type office struct {
	Producer int64  `json:"producer"`
	Address  string `json:"address,omitempty"` // empty once vacant
}

// Leader returns the address that the fleet's leader advertises, and whether
// this gateway is it. The address is empty while there is none, and that of a
// dead leader until another has taken over.
func (l *Log) Leader() (address string, self bool) {
	current, mine := l.office(), l.candidacy.Load()
	if mine == nil || mine.address != current.Address {
		return current.Address, false
	}
	if mine.term != nil && mine.term.Err() == nil {
		return mine.address, true
	}
	return "", false
}

type candidacy struct {
	address string
	term    context.Context // nil before the first
}

// Lead stands for election until ctx ends, and calls run for each term that this
// gateway wins. By then State holds all that earlier leaders stored. run must
// return when its context ends; returning earlier gives up the term. Puts on its
// Log are refused with ErrNotLeader once the term is over, even if this gateway
// has not noticed. advertise must be unique in the fleet. Call Lead once, and
// let it return before Close.
func (l *Log) Lead(ctx context.Context, advertise string, run func(context.Context, logstore.Log)) {
	l.candidacy.Store(&candidacy{address: advertise})
	heard, stop := l.state.watch(leaderKey)
	defer stop()
	var served int64 = -1
	for ctx.Err() == nil {
		next, err := l.cluster.newProducer(ctx)
		if err == nil && l.campaign(ctx, office{next.id, advertise}, served, heard) {
			served = next.id
			l.serve(ctx, office{next.id, advertise}, run)
		}
		pause(ctx, heartbeatEvery) // lets another gateway go first
	}
}

// campaign returns true once the office is mine, and false if ctx ends first.
func (l *Log) campaign(ctx context.Context, mine office, served int64, heard <-chan struct{}) bool {
	for lastHeard := time.Now(); ; {
		stored := l.state.get(leaderKey)
		current, err := decode[office](leaderKey, stored)
		switch {
		case stored == nil:
			var vacant producer
			if vacant, err = l.cluster.newProducer(ctx); err == nil {
				_, _, err = l.state.putIfAbsent(ctx, leaderKey, encode(office{Producer: vacant.id}))
			}
		case err != nil:
		case current == mine:
			return true
		case current.Address == "" || current.Producer == served || time.Since(lastHeard) >= takeOverAfter:
			err = l.claim(ctx, current, mine)
		}
		if err != nil && ctx.Err() == nil {
			l.cluster.Logger.Warn("cannot stand for leader of the fleet", "error", err)
		}
		select {
		case <-heard:
			lastHeard = time.Now()
		case <-time.After(heartbeatEvery / 2):
		case <-ctx.Done():
			return false
		}
	}
}

// claim asks for an office that is still the current one. Kafka forgets a
// producer after a day, so a gateway that was cut off for longer could otherwise
// succeed a leader long gone, and leave the present one unfenced.
func (l *Log) claim(ctx context.Context, current, mine office) error {
	if err := l.state.sync(ctx); err != nil || l.office() != current {
		return err
	}
	claim := []kgo.Record{{Key: []byte(leaderKey), Value: encode(mine)}}
	_, err := l.cluster.write(ctx, l.state.address, &producer{id: current.Producer, epoch: 1}, claim)
	return err
}

// office is zero before the first election.
func (l *Log) office() office {
	current, _ := decode[office](leaderKey, l.state.get(leaderKey))
	return current
}

// serve runs one term. The claim is applied, and so is all that came before it.
func (l *Log) serve(ctx context.Context, mine office, run func(context.Context, logstore.Log)) {
	// The term outlasts ctx, so that run can store its progress on the way out.
	term, resign := context.WithCancelCause(context.WithoutCancel(ctx))
	running, stopRunning := context.WithCancel(term)
	defer context.AfterFunc(ctx, stopRunning)()
	w := l.state.newWriter(term, producer{id: mine.Producer})
	returned := make(chan struct{})
	var workers sync.WaitGroup
	workers.Go(func() { w.run(resign) })
	workers.Go(func() {
		defer close(returned)
		l.candidacy.Store(&candidacy{mine.Address, running})
		l.cluster.Logger.Info("this gateway leads the fleet")
		run(running, &termLog{l, w})
	})
	for beat := time.Tick(heartbeatEvery); term.Err() == nil; {
		select {
		case <-beat:
			if l.office() != mine { // never two leaders for long, even if Kafka has lost the fence
				resign(ErrNotLeader)
			} else if _, err := w.send(term, map[string][]byte{leaderKey: encode(mine)}); err != nil {
				resign(ErrNotLeader)
			}
		case <-returned:
			stopRunning()
			// Should this fail, the others wait takeOverAfter.
			_ = w.put(term, map[string][]byte{leaderKey: encode(office{Producer: mine.Producer})})
			resign(ErrNotLeader)
		case <-term.Done():
		}
	}
	stopRunning()
	l.cluster.Logger.Info("this gateway's term as leader has ended", "reason", context.Cause(term))
	workers.Wait()
}

// termLog is the log with the Puts of one term.
type termLog struct {
	*Log
	writer *writer
}

func (t *termLog) Put(ctx context.Context, changes map[string][]byte) error {
	return t.writer.putUser(ctx, changes)
}

// Close leaves the log to its owner.
func (*termLog) Close() error { return nil }
