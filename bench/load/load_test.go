package load

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"footfall/internal/traffic"
)

func serve(t *testing.T, handler http.HandlerFunc) Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Target{Addr: server.Listener.Addr().String(), Path: "/"}
}

func source() Source { return traffic.New(traffic.Options{}).AppendAt }

func TestRunCountsEachOutcome(t *testing.T) {
	for _, batch := range []int{1, 1000} {
		var mu sync.Mutex
		var requests int
		var stored []uint64
		target := serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			defer mu.Unlock()
			switch requests++; requests % 5 {
			case 0:
				w.Header().Set("Connection", "close")
				w.WriteHeader(http.StatusServiceUnavailable)
			case 1:
				panic(http.ErrAbortHandler)
			default:
				for line := range bytes.Lines(body) {
					stored = append(stored, ID(line))
				}
				_, _ = w.Write(body) // the long one goes in chunks
			}
		})
		got, err := Run(t.Context(), target, Options{Source: source(), Conns: 4, Batch: batch, Events: 20 * batch, Churn: 3, Track: true})
		if err != nil {
			t.Fatal(err)
		}
		if got.Acked != 12*batch || got.Refused != 4*batch || got.Failed != 4*batch || got.Err() == nil {
			t.Errorf("batch %d: %d acked, %d refused, %d failed", batch, got.Acked, got.Refused, got.Failed)
		}
		mu.Lock()
		slices.Sort(stored)
		slices.Sort(got.IDs)
		if !slices.Equal(slices.Compact(stored), got.IDs) {
			t.Errorf("batch %d: the acknowledged ids are not the stored ones", batch)
		}
		mu.Unlock()
	}
}

// All 100 requests are due within a millisecond, and only the first is slow. A
// closed loop would report the other 99 as fast.
func TestOpenLoopChargesAStallToWaitingRequests(t *testing.T) {
	stall := sync.OnceFunc(func() { <-time.After(50 * time.Millisecond) })
	target := serve(t, func(http.ResponseWriter, *http.Request) { stall() })
	got, err := Run(t.Context(), target, Options{Source: source(), Conns: 1, Batch: 1, Rate: 100_000, Events: 100})
	if err != nil {
		t.Fatal(err)
	}
	if median := got.Latency.Millis(0.5); got.Acked != 100 || median < 49 {
		t.Errorf("%d acknowledged with a median of %v ms", got.Acked, median)
	}
}

func TestParseReplyWaitsForTheEnd(t *testing.T) {
	for _, rest := range []string{
		"\r\n",
		"Content-Length: 2\r\nDate: today\r\n\r\n{}",
		"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
	} {
		reply := []byte("HTTP/1.1 200 OK\r\n" + rest)
		for n := range len(reply) + 1 {
			if status, _ := parseReply(reply[:n]); (status == 200) != (n == len(reply)) {
				t.Errorf("%q gave %d", reply[:n], status)
			}
		}
	}
}

func TestHistogramAgreesWithSorting(t *testing.T) {
	if !math.IsNaN(new(Histogram).Millis(0.5)) {
		t.Error("an empty histogram has a median")
	}
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Int64Range(0, int64(time.Hour)), 1, 200).Draw(t, "values")
		q := rapid.Float64Range(0.01, 1).Draw(t, "q")
		var halves [2]Histogram
		for i, ns := range values {
			halves[i%2].Add(time.Duration(ns))
		}
		halves[0].Merge(&halves[1])
		slices.Sort(values)
		want := float64(values[int(math.Ceil(q*float64(len(values))))-1]) / 1e6
		if got := halves[0].Millis(q); got < want || got > want*1.01 {
			t.Fatalf("got %v ms, want %v", got, want)
		}
	})
}
