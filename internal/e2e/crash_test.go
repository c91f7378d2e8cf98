package e2e

import (
	"bytes"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"footfall/internal/e2e/harness"
	"footfall/internal/traffic"
)

// retryPause keeps a client from spinning while the server is down.
const retryPause = 5 * time.Millisecond

func TestTwentyKillsUnderLoadLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	var (
		senders sync.WaitGroup
		done    atomic.Bool
		replies atomic.Int64
		retries atomic.Int64
		mu      sync.Mutex
		sent    = ledger{}
	)
	for i, size := range []int{1, 1, 1, 1, 7, 20, 50, 100} {
		senders.Go(func() {
			shop := traffic.New(traffic.Options{Seed: uint64(i + 1), Rate: 5, Start: time.Now().Add(-48 * time.Hour)})
			for !done.Load() {
				body := shop.Lines(size)
				for {
					reply, err := harness.Request(http.MethodPost, s.PublicURL+"/v1/events", "", string(body))
					if reply.Status == http.StatusOK && err == nil {
						break
					} else if t.Context().Err() != nil {
						return
					}
					retries.Add(1)
					<-time.After(retryPause)
				}
				mu.Lock()
				sent.add(t, bytes.Lines(body))
				mu.Unlock()
				replies.Add(1)
			}
		})
	}
	t.Cleanup(senders.Wait)
	for round := range int64(20) {
		goal := replies.Load() + 10 + 3*round
		harness.Eventually(t, "senders get replies", func() bool { return replies.Load() >= goal })
		s.Restart()
	}
	done.Store(true)
	senders.Wait()
	s.Restart()
	sent.check(t, s.Lines())
	if retries.Load() < 20 {
		t.Errorf("only %d requests met a kill", retries.Load())
	}
	s.Stop()
	s.Run("verify", "--data", s.Dir)
}
