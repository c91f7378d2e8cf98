package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"footfall/logstore"
	"footfall/logstore/disk"
	"footfall/logstore/dupkeys"
)

// importMeta is how far a built-in log has come.
type importMeta struct {
	Done bool `json:"done"`
	// Ends is the sum of the ends of all its partitions when it was done.
	Ends int64 `json:"ends,omitempty"`
	// Producer writes every event, with its offset in Kafka as sequence number.
	Producer int64 `json:"producer,omitempty"`
	// Keys are its files of duplicate keys, which the keys topic holds before KeysEnd.
	Keys    []dupkeys.Run `json:"keys,omitempty"`
	KeysEnd int64         `json:"keys_end,omitempty"`
}

type importer struct {
	*Log
	source   *disk.Log
	handover *disk.Handover

	mu            sync.Mutex // held to change a topic's meta, and to report
	copied, total int64
	report        func(copied, total int64)
}

// Import makes the log under opts.Prefix the successor of a built-in one, with
// its ID, topics, offsets, epochs, State and duplicate keys, so that cursors,
// receipts and the positions of groups and exports stay good. Nothing may write
// to the source meanwhile.
//
// After a failure, call it again: it goes on where it was, also if the source
// has served in between. Open refuses the log until Import has finished, and
// after that Import changes nothing. report, if set, gets counts of offsets.
func Import(ctx context.Context, source *disk.Log, opts Options, report func(copied, total int64)) error {
	handover, err := source.Handover()
	if err != nil {
		return err
	}
	defer handover.Close()
	topics, err := source.Topics(ctx)
	if err != nil {
		return err
	}
	im := &importer{Log: newLog(ctx), source: source, handover: handover, report: report}
	defer im.release()
	fresh := logMeta{Version: formatVersion, ID: source.ID(), KeySeed: handover.KeySeed, Import: &importMeta{Producer: -1}}
	if err := im.attach(ctx, opts, fresh); err != nil {
		return err
	}
	var ends int64
	for _, t := range topics {
		for _, p := range t.Partitions {
			ends, im.total = ends+p.End.Offset, im.total+p.End.Offset-p.Start.Offset
		}
	}
	switch progress := im.meta.Import; {
	case progress == nil || im.meta.ID != source.ID():
		return fmt.Errorf("the Kafka prefix %q already holds another log: use another prefix, or delete its topics in Kafka", im.cluster.Prefix)
	case progress.Done && progress.Ends != ends:
		return fmt.Errorf("this log was moved to the Kafka prefix %q before and has changed since: move it to another prefix", im.cluster.Prefix)
	case progress.Done:
		return nil
	}
	for _, step := range []func(context.Context) error{
		im.chooseProducer, im.dropDeletedTopics, func(ctx context.Context) error { return im.copyTopics(ctx, topics) },
		im.copyState, im.copyKeys,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	im.meta.Import.Done, im.meta.Import.Ends = true, ends
	return im.state.writer.put(ctx, map[string][]byte{logKey: encode(im.meta)})
}

func (im *importer) chooseProducer(ctx context.Context) error {
	if im.meta.Import.Producer >= 0 {
		return nil
	}
	p, err := im.cluster.newProducer(ctx)
	if err != nil {
		return err
	}
	im.meta.Import.Producer = p.id
	return im.state.writer.put(ctx, map[string][]byte{logKey: encode(im.meta)})
}

// dropDeletedTopics removes copies of topics that the source has deleted since an earlier attempt.
func (im *importer) dropDeletedTopics(ctx context.Context) error {
	for key, value := range im.state.list(topicPrefix) {
		name := strings.TrimPrefix(key, topicPrefix)
		meta, err := decode[topicMeta](key, value)
		if now, exists := im.handover.Topics[name]; err == nil && (!exists || now.KeyScope != meta.KeyScope) {
			err = im.deleteTopic(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) copyTopics(ctx context.Context, topics []logstore.Topic) error {
	const partitionsAtOnce = 4
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partitionsAtOnce)
	for _, t := range topics {
		copies, err := im.prepare(ctx, t)
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		for _, c := range copies {
			group.Go(func() error { return c.run(ctx) })
		}
	}
	return group.Wait()
}

// prepare creates a topic's copy or brings its description up to date, and finds
// how far each partition has come.
func (im *importer) prepare(ctx context.Context, t logstore.Topic) ([]*partitionCopy, error) {
	first, err := im.cluster.ensureTopic(ctx, im.cluster.Prefix+t.Name, len(t.Partitions), im.cluster.settings(t.Config))
	if err != nil {
		return nil, err
	}
	meta := &topicMeta{}
	if stored := im.state.get(topicPrefix + t.Name); stored != nil {
		if *meta, err = decode[topicMeta](t.Name, stored); err != nil {
			return nil, err
		}
	}
	if meta.ID != first.id {
		meta = &topicMeta{ID: first.id}
	}
	meta.Config, meta.KeyScope = t.Config, im.handover.Topics[t.Name].KeyScope
	copies := make([]*partitionCopy, len(t.Partitions))
	for n, p := range t.Partitions {
		c := &partitionCopy{importer: im, name: t.Name, topic: meta, from: p, to: address{first.topic, first.id, int32(n)}}
		if c.end, err = im.cluster.offset(ctx, c.to, latest); err != nil {
			return nil, err
		}
		if n == len(meta.Imported) {
			if c.end > 0 {
				return nil, fmt.Errorf("the Kafka topic %s already holds records: use another prefix, or delete it", c.to.topic)
			}
			meta.Imported = append(meta.Imported, history{Shifts: []shift{{Offset: p.Start.Offset}}})
		}
		epochs := im.handover.Topics[t.Name].Epochs[n]
		if h := meta.Imported[n]; c.end > 0 && !(history{Epochs: epochs}).fits(h.position(h.offset(c.end)), p.End.Offset) {
			return nil, fmt.Errorf("%s/%d was restored or repaired since this move began: move it to another prefix", t.Name, n)
		}
		meta.Imported[n].Epochs, meta.Imported[n].Start, copies[n] = epochs, p.Start.Offset, c
	}
	return copies, im.state.writer.put(ctx, map[string][]byte{topicPrefix + t.Name: encode(meta)})
}

func (im *importer) advance(offsets int64) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if im.copied += offsets; im.report != nil {
		im.report(im.copied, im.total)
	}
}

func (im *importer) copyState(ctx context.Context) error {
	values, err := im.source.List(ctx, "")
	if err != nil {
		return err
	}
	changes := map[string][]byte{}
	for key := range im.state.list(userPrefix) { // of an earlier attempt
		changes[key] = nil
	}
	for key, value := range values {
		changes[userPrefix+key] = append([]byte{}, value...)
	}
	return im.state.writer.putAll(ctx, changes)
}

// copyKeys copies the files whole, since their keys are hashed and sorted.
func (im *importer) copyKeys(ctx context.Context) error {
	a, err := im.cluster.ensureTopic(ctx, im.cluster.keysTopic(), 1, im.cluster.keysSettings())
	if err != nil {
		return err
	}
	for i, run := range im.handover.Keys {
		for at := int64(0); at < run.Bytes(); at += logstore.MaxRecordBytes {
			value := make([]byte, 8+min(logstore.MaxRecordBytes, run.Bytes()-at))
			binary.BigEndian.PutUint64(value, uint64(at))
			if n, err := im.handover.KeyFile(i).ReadAt(value[8:], at); n < len(value[8:]) {
				return fmt.Errorf("read the duplicate keys in %s: %w", run.Name(), err)
			}
			if err := im.cluster.writeKeys(ctx, a, []kgo.Record{{Key: []byte(run.Name()), Value: value}}); err != nil {
				return err
			}
		}
	}
	im.meta.Import.Keys = im.handover.Keys
	im.meta.Import.KeysEnd, err = im.cluster.offset(ctx, a, latest)
	return err
}
