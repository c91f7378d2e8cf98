package consumer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"footfall/consumer"
	"footfall/logstore"
	"footfall/logstore/disk"
)

// ledger is what the workers of one group have been told.
type ledger struct {
	mu sync.Mutex
	// By partition: the last range that went out, and the end of the last one
	// whose ack was answered.
	out   map[string]consumer.Range
	acked map[string]int64
}

func partitionOf(r consumer.Range) string { return fmt.Sprint(r.Topic, "/", r.Partition) }

// TestGroupsSurviveWorkersAndRestarts has eight workers crash, stall, release
// and lose replies while events arrive and the log is reopened.
func TestGroupsSurviveWorkersAndRestarts(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { runModel(t, seed) })
		})
	}
}

func runModel(t *testing.T, seed uint64) {
	dir, topics := t.TempDir(), []string{"a", "b"}
	book := &ledger{out: map[string]consumer.Range{}, acked: map[string]int64{}}
	workers := make([]*worker, 8)
	for i := range workers {
		workers[i] = &worker{t: t, book: book, random: rand.New(rand.NewPCG(seed, uint64(i)))}
		if i%2 == 0 {
			workers[i].name = fmt.Sprint("w", i)
		}
	}
	random, written := rand.New(rand.NewPCG(seed, 99)), map[string]int64{}
	const lives = 11
	for life := range lives {
		log, err := disk.Open(dir, bubbleOptions())
		check(t, err)
		if life == 0 {
			create(t, log, 3, topics...)
		}
		groups := openGroups(t, log)
		var running sync.WaitGroup
		for _, w := range workers {
			running.Go(func() {
				for range 6 {
					w.step(groups)
				}
			})
		}
		for range 10 {
			topic, partition, count := topics[random.IntN(2)], random.IntN(3), 1+random.IntN(20)
			write(t, log, topic, partition, count)
			written[fmt.Sprint(topic, "/", partition)] += int64(count)
			if random.IntN(5) == 0 {
				check(t, log.Checkpoint(t.Context())) // so that Reads end elsewhere next time
			}
			<-time.After(time.Second)
		}
		running.Wait()
		if life == lives-1 {
			for last := (&worker{t: t, book: book, random: random}); last.poll(groups, time.Minute); {
				last.ack(groups)
			}
			info, err := groups.Describe(t.Context(), "g")
			check(t, err)
			want(t, info.LagEvents, "0")
		}
		check(t, log.Close())
	}
	want(t, book.acked, fmt.Sprint(written))
}

type worker struct {
	t      *testing.T
	book   *ledger
	random *rand.Rand
	name   string
	holds  *consumer.Lease // kept across restarts
}

func (w *worker) step(groups *consumer.Groups) {
	if w.holds == nil {
		w.poll(groups, 3*time.Second)
		return
	}
	request := consumer.ReceiptRequest{Group: "g", Receipt: w.holds.Receipt}
	switch w.random.IntN(8) {
	case 0: // crashed, or never saw the reply
		w.holds = nil
	case 1:
		<-time.After(5 * time.Second)
	case 2:
		w.allowStale(groups.Extend(w.t.Context(), request))
	case 3:
		w.allowStale(groups.Release(w.t.Context(), request))
		w.holds = nil
	case 4: // the ack's reply is lost
		if lease := w.holds; w.ack(groups) {
			w.holds = lease
			if !w.ack(groups) {
				w.t.Errorf("a repeated ack of %v was refused", lease.Range)
			}
		}
	case 5:
		w.ack(groups)
	default:
		w.poll(groups, 3*time.Second)
	}
}

func (w *worker) allowStale(err error) bool {
	if err != nil && !errors.Is(err, consumer.ErrStaleReceipt) {
		w.t.Error(err)
	}
	return err == nil
}

func (w *worker) ack(groups *consumer.Groups) bool {
	return w.settle(groups.Ack(w.t.Context(), consumer.ReceiptRequest{Group: "g", Receipt: w.holds.Receipt}))
}

// settle notes the answer to an ack of what the worker holds.
func (w *worker) settle(err error) bool {
	held := w.holds
	if w.holds = nil; !w.allowStale(err) || held == nil {
		return false
	}
	w.book.mu.Lock()
	defer w.book.mu.Unlock()
	w.book.acked[partitionOf(held.Range)] = max(w.book.acked[partitionOf(held.Range)], held.Range.Next)
	return true
}

func (w *worker) poll(groups *consumer.Groups, wait time.Duration) bool {
	request := consumer.PollRequest{Group: "g", Worker: w.name, Limit: 1 + w.random.IntN(15), Lease: 2 * time.Second, Wait: wait}
	if w.holds != nil {
		request.Ack = w.holds.Receipt
	}
	lease, err := groups.Poll(w.t.Context(), request)
	w.settle(err)
	if w.holds = lease; lease == nil {
		return false
	}
	w.book.mu.Lock()
	defer w.book.mu.Unlock()
	r, partition := lease.Range, partitionOf(lease.Range)
	last := w.book.out[partition]
	switch first, _ := logstore.LineOffset(lease.Lines); {
	case first != r.First || int64(len(places(w.t, lease.Lines))) != r.Next-r.First:
		w.t.Errorf("%v holds %v", r, places(w.t, lease.Lines))
	case r.First < w.book.acked[partition]:
		w.t.Errorf("%v came after an ack up to %d", r, w.book.acked[partition])
	case r != last && r.First != last.Next:
		w.t.Errorf("%v came after %v", r, last)
	}
	w.book.out[partition] = r
	return true
}
