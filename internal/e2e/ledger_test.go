package e2e

import (
	"encoding/json"
	"iter"
	"testing"
)

type stored struct {
	Topic, ID, Type string
	VisitorID       string `json:"visitor_id"`
	Partition       int
	Offset          int64
}

func decode(t testing.TB, line []byte) stored {
	var e stored
	if err := json.Unmarshal(line, &e); err != nil {
		t.Errorf("%v in %s", err, line)
	}
	return e
}

// ledger holds, by id, the order in which events were sent.
type ledger map[string]int

func (l ledger) add(t testing.TB, lines iter.Seq[[]byte]) {
	for line := range lines {
		l[decode(t, line).ID] = len(l)
	}
}

// check requires each event exactly once, and each visitor's in order within a topic.
func (l ledger) check(t testing.TB, lines iter.Seq[[]byte]) {
	t.Helper()
	seen, count := make([]bool, len(l)), 0
	last := map[[2]string]int{}
	for line := range lines {
		e := decode(t, line)
		n, sent := l[e.ID]
		key := [2]string{e.Type, e.VisitorID}
		switch {
		case !sent:
			t.Fatalf("never sent: %s", line)
		case seen[n]:
			t.Fatalf("doubled: %s", line)
		case n < last[key]:
			t.Fatalf("out of order: %s", line)
		}
		seen[n], last[key] = true, n
		count++
	}
	if count != len(l) || count == 0 {
		t.Fatalf("read %d of %d events", count, len(l))
	}
}
