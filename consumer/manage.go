package consumer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"footfall/logstore"
)

// Seek implements GroupService.
func (gs *Groups) Seek(ctx context.Context, request SeekRequest) error {
	if err := validateTopics(request.Topics); err != nil {
		return err
	}
	g, err := gs.find(request.Group)
	if err != nil {
		return err
	}
	topics, err := g.seekTopics(ctx, sortedSet(request.Topics))
	if err != nil {
		return err
	}
	targets, err := request.targets(ctx, gs.log, topics)
	if err != nil {
		return err
	}
	if len(request.Topics) > 0 {
		if err := g.subscribe(ctx, request.Topics, Start{}); err != nil {
			return err
		}
	}
	if err := g.manage(ctx); err != nil {
		return err
	}
	defer g.managing.unlock()
	return g.move(ctx, targets)
}

func (g *group) seekTopics(ctx context.Context, names []string) (topics []logstore.Topic, err error) {
	if len(names) == 0 {
		h, _ := g.currentHeader()
		topics, err = g.log.Topics(ctx)
		return slices.DeleteFunc(topics, func(t logstore.Topic) bool { return !h.reads(t.Name) }), err
	}
	topics = make([]logstore.Topic, len(names))
	for i, name := range names {
		if topics[i], err = g.log.Topic(ctx, name); err != nil {
			return nil, err
		}
	}
	return topics, nil
}

func (r SeekRequest) targets(ctx context.Context, reader logstore.Reader, topics []logstore.Topic) (map[partitionID]logstore.Position, error) {
	if r.Partition != nil || r.Offset != nil {
		return r.target(ctx, reader, topics)
	}
	return r.To.targets(ctx, reader, topics)
}

// targets finds the start in every partition of the topics.
func (s Start) targets(ctx context.Context, reader logstore.Reader, topics []logstore.Topic) (map[partitionID]logstore.Position, error) {
	targets := map[partitionID]logstore.Position{}
	for _, topic := range topics {
		positions, err := s.resolve(ctx, reader, topic)
		if err != nil {
			return nil, err
		}
		for i, at := range positions {
			targets[partitionID{topic.Name, i}] = at
		}
	}
	return targets, nil
}

// target resolves a seek in one partition.
func (r SeekRequest) target(ctx context.Context, reader logstore.Reader, topics []logstore.Topic) (map[partitionID]logstore.Position, error) {
	if len(topics) != 1 || r.Partition == nil && len(topics[0].Partitions) != 1 {
		return nil, fmt.Errorf("%w seek: an offset needs one topic and one partition, and a partition needs one topic", logstore.ErrInvalid)
	}
	topic := topics[0]
	id := partitionID{topic.Name, *cmp.Or(r.Partition, new(int))}
	if id.partition < 0 || id.partition >= len(topic.Partitions) {
		return nil, fmt.Errorf("%w: %s has partitions 0 to %d", logstore.ErrUnknownPartition, topic.Name, len(topic.Partitions)-1)
	}
	if r.Offset == nil {
		positions, err := r.To.resolve(ctx, reader, topic)
		if err != nil {
			return nil, err
		}
		return map[partitionID]logstore.Position{id: positions[id.partition]}, nil
	}
	partition, at := topic.Partitions[id.partition], logstore.Position{Offset: *r.Offset}
	if at.Offset < partition.Start.Offset || at.Offset > partition.End.Offset {
		return nil, fmt.Errorf("%w offset %d: use %d to %d for %s/%d",
			logstore.ErrInvalid, at.Offset, partition.Start.Offset, partition.End.Offset, id.topic, id.partition)
	}
	if partition.Start.Epoch == partition.End.Epoch {
		at.Epoch = partition.End.Epoch
	}
	return map[partitionID]logstore.Position{id: at}, nil
}

// Delete implements GroupService. Polls that wait end with ErrUnknownGroup.
func (gs *Groups) Delete(ctx context.Context, name string) error {
	g, err := gs.find(name)
	if err != nil {
		return err
	}
	if err := g.manage(ctx); err != nil {
		return err
	}
	defer g.managing.unlock()
	ctx = context.WithoutCancel(ctx) // a caller that hangs up must not leave keys behind
	if err := g.storeHeader(ctx, nil); err != nil {
		return err
	}
	close(g.deleted)
	gs.mu.Lock()
	delete(gs.byName, name)
	gs.mu.Unlock()

	g.mu.Lock()
	slots := slices.Collect(maps.Values(g.slots))
	g.mu.Unlock()
	for some := range slices.Chunk(slots, keysPerPut) {
		changes := make(map[string][]byte, len(some))
		for _, s := range some {
			s.held <- struct{}{} // waits out a commit that began before the deletion
			s.held.unlock()
			changes[g.slotKey(s)] = nil
		}
		if err := gs.log.Put(ctx, changes); err != nil {
			return err
		}
	}
	return nil
}

// List implements GroupService.
func (gs *Groups) List(ctx context.Context) ([]GroupInfo, error) {
	gs.mu.RLock()
	groups := slices.SortedFunc(maps.Values(gs.byName), func(a, b *group) int { return cmp.Compare(a.name, b.name) })
	gs.mu.RUnlock()
	return gs.describe(ctx, groups...)
}

// Describe implements GroupService.
func (gs *Groups) Describe(ctx context.Context, name string) (GroupInfo, error) {
	g, err := gs.find(name)
	if err != nil {
		return GroupInfo{}, err
	}
	infos, err := gs.describe(ctx, g)
	if err != nil {
		return GroupInfo{}, err
	}
	return infos[0], nil
}

func (gs *Groups) describe(ctx context.Context, groups ...*group) ([]GroupInfo, error) {
	topics, err := gs.log.Topics(ctx)
	if err != nil {
		return nil, err
	}
	infos, read := make([]GroupInfo, len(groups)), readTimes{}
	for i, g := range groups {
		infos[i] = g.describe(ctx, topics, read)
	}
	return infos, ctx.Err()
}

// readTimes holds what one listing has read, so that groups at the same place
// share the decoding of a batch.
type readTimes map[logstore.Span]time.Time

func (g *group) describe(ctx context.Context, topics []logstore.Topic, read readTimes) GroupInfo {
	h, _ := g.currentHeader()
	info := GroupInfo{
		Name: g.name, CreatedAt: h.CreatedAt, AllActivity: h.AllActivity,
		Topics: append([]string{}, h.Topics...), Partitions: []PartitionInfo{},
	}
	for _, topic := range topics {
		if !h.reads(topic.Name) {
			continue
		}
		for i, partition := range topic.Partitions {
			p := g.describeSlot(ctx, partitionID{topic.Name, i}, partition, read)
			info.LagEvents += p.LagEvents
			info.LagSeconds = max(info.LagSeconds, p.LagSeconds)
			info.Partitions = append(info.Partitions, p)
		}
	}
	return info
}

func (g *group) describeSlot(ctx context.Context, id partitionID, partition logstore.Partition, read readTimes) PartitionInfo {
	g.mu.Lock()
	s := g.slot(id)
	state, problem := s.state, s.problem
	g.mu.Unlock()
	info := PartitionInfo{Topic: id.topic, Partition: id.partition, Offset: state.At.Offset, End: partition.End.Offset}
	if lease := state.Lease; lease != nil {
		info.Lease = &LeaseInfo{state.leasedRange(id).String(), lease.Worker, lease.Expires.UTC().Truncate(time.Millisecond), lease.Deliveries}
	}
	if atEnd(state.At, partition.End) {
		return info
	}
	span := logstore.Span{Topic: id.topic, Partition: id.partition, From: state.At, Limit: 1}
	received, err := g.receivedAt(ctx, s, span, partition, read)
	if gap := g.gap(err, span, partition.Start); gap != nil {
		problem, span.From = gap, gap.Resume
		received, _ = g.receivedAt(ctx, s, span, partition, read)
	}
	if problem != nil {
		info.Problem = problem.Error()
	}
	info.LagEvents = max(0, partition.End.Offset-span.From.Offset)
	if info.LagEvents > 0 && !received.IsZero() {
		info.LagSeconds = max(0, time.Since(received).Round(time.Millisecond).Seconds())
	}
	return info
}

// receivedAt returns the time of a span's first event, or zero if it has none.
func (g *group) receivedAt(ctx context.Context, s *slot, span logstore.Span, partition logstore.Partition, read readTimes) (time.Time, error) {
	g.mu.Lock()
	oldest := s.oldest
	g.mu.Unlock()
	if oldest.at == span.From && oldest.start == partition.Start && !oldest.received.IsZero() {
		return oldest.received, nil
	}
	received, known := read[span]
	if !known {
		chunk, err := g.log.Read(ctx, span, nil)
		for rest := span; err == nil && chunk.Count == 0 && chunk.Next.Offset > rest.From.Offset; {
			rest.From = chunk.Next // past offsets without events
			chunk, err = g.log.Read(ctx, rest, nil)
		}
		if err != nil {
			return time.Time{}, err
		}
		received, _ = logstore.LineReceived(chunk.Lines)
		read[span] = received
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s.oldest = oldestEvent{span.From, partition.Start, received}
	return received, nil
}
