package e2e

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

const leaseTime = time.Second

// warehouse is what the workers have done, as next offsets by partition.
type warehouse struct {
	mu     sync.Mutex
	loaded map[string]int64
	acked  map[string]int64 // the ack was answered
	ids    map[string]bool
}

func (w *warehouse) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.ids)
}

// load checks a delivery against the acks that were answered before its poll began.
func (w *warehouse) load(t *testing.T, body []byte, ackedBefore map[string]int64) (partition string, next int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range bytes.Lines(body) {
		e := decode(t, line)
		partition = fmt.Sprint(e.Topic, "/", e.Partition)
		if e.Offset < ackedBefore[partition] {
			t.Errorf("%s offset %d came again after its ack", partition, e.Offset)
		}
		if e.Offset > w.loaded[partition] || e.Offset < next {
			t.Errorf("%s offset %d is out of order", partition, e.Offset)
		}
		next, w.ids[e.ID] = e.Offset+1, true
		w.loaded[partition] = max(w.loaded[partition], next)
	}
	return partition, next
}

func (w *warehouse) work(ctx context.Context, t *testing.T, s *harness.Server, n int) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for life := 0; ctx.Err() == nil; {
		w.mu.Lock()
		acked := maps.Clone(w.acked)
		w.mu.Unlock()
		reply, err := s.Do(http.MethodPost, fmt.Sprintf("/v1/groups/bi/poll?wait=100ms&lease=%s&limit=%d&worker=w%d-%d",
			leaseTime, 1+random.IntN(30), n, life), "")
		if err != nil || reply.Status != http.StatusOK {
			if err == nil && reply.Status != http.StatusNoContent && reply.Status != http.StatusServiceUnavailable {
				t.Errorf("poll: %d %s", reply.Status, reply.Body)
			}
			<-time.After(retryPause)
			continue
		}
		fate := random.IntN(50)
		if fate < 4 { // the reply is lost
			continue
		}
		partition, next := w.load(t, reply.Body, acked)
		switch fate {
		case 4: // a crash, and a new worker in its place
			life++
			continue
		case 5: // a stall past the lease
			<-time.After(leaseTime + leaseTime/10)
		}
		reply, err = s.Do(http.MethodPost, "/v1/groups/bi/ack?receipt="+reply.Header.Get("Footfall-Receipt"), "")
		if err == nil && reply.Status == http.StatusNoContent {
			w.mu.Lock()
			w.acked[partition] = max(w.acked[partition], next)
			w.mu.Unlock()
		} else if err == nil && reply.Status != http.StatusConflict && reply.Status != http.StatusServiceUnavailable {
			t.Errorf("ack: %d %s", reply.Status, reply.Body)
		}
	}
}

func TestUnreliableWorkersGetEveryEventWhileTheServerIsKilled(t *testing.T) {
	t.Parallel()
	const kills, perRound = 10, 300
	s := harness.Start(t)
	w := &warehouse{loaded: map[string]int64{}, acked: map[string]int64{}, ids: map[string]bool{}}
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for n := range 8 {
		workers.Go(func() { w.work(ctx, t, s, n) })
	}
	shop := traffic.New(traffic.Options{Seed: 1, Rate: 5})
	for round := range kills {
		s.Send(string(shop.Lines(perRound)))
		harness.Eventually(t, "the workers are part of the way", func() bool { return w.count() > round*perRound*2/3 })
		s.Restart()
	}
	harness.Eventually(t, "every event is delivered", func() bool { return w.count() == kills*perRound })
}
