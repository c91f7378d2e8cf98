package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"footfall/internal/vfs/crashfs"
	"footfall/logstore"
)

type factKind int

const (
	creating factKind = iota
	created
	deleting
	deleted
	sent
	acknowledged
	served
	expired
	put
)

// fact is something that a client of the log has done or been told.
type fact struct {
	kind       factKind
	topic      string
	records    []logstore.Record
	partitions []partitionRead
	end        logstore.Position
	value      string
}

type partitionRead struct {
	start int64
	end   logstore.Position
	ids   []string // from start on
}

func lineID(line []byte) string {
	_, rest, _ := bytes.Cut(line, []byte(`"id":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

// readTopic reads all that a topic holds, starting again where retention overtakes it.
func readTopic(log *Log, name string) ([]partitionRead, error) {
	topic, err := log.Topic(context.Background(), name)
	reads := make([]partitionRead, len(topic.Partitions))
	for p := range reads {
		r := &reads[p]
		r.start, r.end = topic.Partitions[p].Start.Offset, topic.Partitions[p].Start
		for {
			chunk, err := log.Read(context.Background(), logstore.Span{Topic: name, Partition: p, From: r.end}, nil)
			if e, ok := errors.AsType[*logstore.ExpiredError](err); ok {
				*r = partitionRead{start: e.Earliest.Offset, end: e.Earliest}
				continue
			} else if err != nil {
				return nil, err
			} else if chunk.Count == 0 {
				break
			}
			for line := range bytes.Lines(chunk.Lines) {
				if offset, _ := logstore.LineOffset(line); offset != r.start+int64(len(r.ids)) {
					return nil, fmt.Errorf("%s/%d: %s follows %d events from %d", name, p, line, len(r.ids), r.start)
				}
				r.ids = append(r.ids, lineID(line))
			}
			r.end = chunk.Next
		}
	}
	return reads, err
}

// promise is what the facts add up to for one topic.
type promise struct {
	mustExist, mayExist bool
	sent                []logstore.Record
	acknowledged        []logstore.Record
	served              []partitionRead
	expiredBefore       int64
}

func promises(facts []fact) (topics map[string]*promise, state string) {
	topics = map[string]*promise{}
	for name := range simTopics {
		topics[name] = &promise{}
	}
	for _, f := range facts {
		switch p := topics[f.topic]; f.kind {
		case creating:
			*p = promise{mayExist: true}
		case created:
			p.mustExist = true
		case deleting:
			p.mustExist = false
		case deleted:
			p.mayExist = false
		case sent:
			p.sent = append(p.sent, f.records...)
		case acknowledged:
			p.acknowledged = append(p.acknowledged, f.records...)
		case served:
			p.served = f.partitions
		case expired:
			p.expiredBefore = f.end.Offset
		case put:
			state = f.value
		}
	}
	return topics, state
}

// checkImage recovers a disk that has lost power and holds it to the facts.
func (s *simulation) checkImage(fs *crashfs.FS, facts []fact) (err error) {
	topics, state := promises(facts)
	if len(facts) > 0 {
		report, err := Verify(simDir, s.options(fs))
		if at := slices.IndexFunc(report.Faults, func(f Fault) bool { return !f.Heals }); at >= 0 {
			return fmt.Errorf("a torn write passes for damage: %v", report.Faults[at])
		} else if err != nil {
			return err
		}
	}
	entries, _ := fs.List(simDir + "/topics/sized/0")
	for _, e := range entries {
		if s, ok := parseSegmentName(e.Name); ok && s.first < topics["sized"].expiredBefore {
			return fmt.Errorf("the expired segment %s is back", e.Name)
		}
	}
	log, err := Open(simDir, s.options(fs))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	if aside, _ := fs.List(simDir + "/" + asideDir); len(aside) > 0 {
		return errors.New("recovery set something aside")
	}
	values, _ := log.List(context.Background(), "")
	if left := string(values["left"]); left < state || left != string(values["right"]) {
		return fmt.Errorf("the state is %q after %q was acknowledged", values, state)
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if err := topics[name].check(log, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (p *promise) check(log *Log, name string) error {
	reads, err := readTopic(log, name)
	switch {
	case errors.Is(err, logstore.ErrUnknownTopic) && !p.mustExist:
		return nil
	case err != nil:
		return err
	case !p.mayExist:
		return errors.New("the deleted topic is back")
	}
	for i, was := range p.served {
		now := reads[i]
		if now.start < was.start || now.start > 0 && name != "sized" {
			return fmt.Errorf("partition %d started at %d and now does at %d", i, was.start, now.start)
		}
		kept := was.ids[min(int(now.start-was.start), len(was.ids)):]
		if !slices.Equal(kept, now.ids[:min(len(kept), len(now.ids))]) {
			return fmt.Errorf("partition %d served %v and now has %v", i, kept, now.ids)
		}
		if _, err := log.Read(context.Background(), logstore.Span{Topic: name, Partition: i, From: was.end}, nil); errors.Is(err, logstore.ErrStalePosition) {
			return err
		}
	}
	expiredEvents := reads[0].start
	if missing, doubled := compare(reads, p.acknowledged); int64(missing) > expiredEvents || doubled {
		return fmt.Errorf("%d acknowledged events are missing; doubled: %v", missing, doubled)
	}
	// Every sender retries: then each event is there exactly once.
	if err := log.Append(context.Background(), p.sent); err != nil {
		return err
	}
	if reads, err = readTopic(log, name); err != nil {
		return err
	}
	if missing, doubled := compare(reads, p.sent); int64(missing) != reads[0].start || doubled {
		return fmt.Errorf("after retries %d events are missing and %d expired; doubled: %v", missing, reads[0].start, doubled)
	}
	return nil
}

func compare(reads []partitionRead, want []logstore.Record) (missing int, doubled bool) {
	have := map[string]bool{}
	for _, r := range reads {
		for _, id := range r.ids {
			doubled, have[id] = doubled || have[id], true
		}
	}
	for _, r := range want {
		if id := lineID(r.Value); !have[id] {
			missing, have[id] = missing+1, true
		}
	}
	return missing, doubled
}
