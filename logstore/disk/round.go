package disk

import "footfall/logstore"

// round is the entries that share one write to the journal.
type round struct {
	buf        []byte // room for the frame's header, then entries
	partitions []*partition
	events     int
	callers    int
	// written is passed when the journal has the round, and synced when that is
	// durable and readers see it.
	written, synced milestone
}

func newRound(recycled []byte) *round {
	return &round{buf: append(recycled[:0], make([]byte, frameHeaderBytes)...)}
}

func (r *round) empty() bool { return len(r.buf) == frameHeaderBytes }

func (r *round) addEvent(p *partition, record *logstore.Record, key logstore.DupKey) {
	r.buf = appendEvent(r.buf, p, p.assigned, record, key)
	p.assigned++
	r.events++
	if p.lastRound != r {
		p.lastRound, r.partitions = r, append(r.partitions, p)
	}
}

// milestone is something that callers wait for, under Log.mu. Waiters can be
// sent away with an error, and later ones still see it pass.
type milestone struct {
	passed  bool
	waiting *signal
}

type signal struct {
	done chan struct{}
	err  error
}

func (m *milestone) subscribe() *signal {
	if m.waiting == nil && !m.passed {
		m.waiting = &signal{done: make(chan struct{})}
	}
	return m.waiting
}

func (m *milestone) release(err error) {
	m.passed = m.passed || err == nil
	if m.waiting != nil {
		m.waiting.err = err
		close(m.waiting.done)
		m.waiting = nil
	}
}

// wait needs no timeout: the committer's watchdog releases every waiter.
func (s *signal) wait() error {
	if s == nil {
		return nil
	}
	<-s.done
	return s.err
}

// abandonWaiters answers everyone who waits for the disk. Their rounds stay,
// and may yet become durable.
func (in *intake) abandonWaiters(err error) {
	for _, r := range append([]*round{in.open}, in.unsynced...) {
		r.written.release(err)
		r.synced.release(err)
	}
	in.madeRoom()
}
