package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// restore brings the local keys up to the shared marks, and sets each partition
// to be followed from there. It takes no key from beyond the marks, which would
// make every event there look like a retry until the partition says otherwise.
func (l *Log) restore(ctx context.Context) (err error) {
	c := l.cluster
	l.keys = &keyStore{dir: c.Dir}
	if l.keys.address, err = c.ensureTopic(ctx, c.keysTopic(), 1, c.keysSettings()); err != nil {
		return err
	}
	if err := l.keys.readManifest(); err != nil {
		return err
	}
	if imported := l.meta.Import; imported != nil && l.keys.manifest.Marks == nil {
		if l.keys.manifest.Runs, err = l.loadImportedKeys(ctx, imported); err != nil {
			return err
		}
	}
	l.keys.Store, err = dupkeys.Open(dupkeys.Options{
		FS: vfs.OS{}, Dir: l.keys.runsDir(), Seed: l.meta.KeySeed, RecentKeys: recentKeys, Logger: c.Logger,
	}, l.keys.manifest.Runs)
	if err != nil {
		return err
	}
	marks, partitions := map[string]mark{}, map[string]*partition{}
	for _, p := range l.catalog.Load().partitions {
		m := l.state.sharedMark(p)
		if local := l.keys.manifest.Marks[p.id]; local.after(m) {
			m = local
		} else if held := local.within(m); held < local.Next {
			l.keys.manifest.Marks[p.id] = mark{Next: held} // the keys after it are of lost records
		}
		p.setLeaders(m.Epochs)
		marks[p.id], partitions[p.id], p.heldFrom, p.freshFrom = m, p, m.Next, m.Next
		p.end.Store(m.Next)
		p.rawBytes.Store(m.RawBytes)
	}
	if err := l.loadDropped(partitions); err != nil {
		return err
	}
	return l.loadKeys(ctx, marks)
}

// loadDropped comes after the marks are read, since they are written after it.
func (l *Log) loadDropped(partitions map[string]*partition) error {
	found := map[*partition][]offsetRange{}
	for key, value := range l.state.list(droppedPrefix) {
		id, _, epoch, err := parseDroppedKey(key)
		rs, ok := unpackRanges(value)
		if err != nil || !ok {
			return fmt.Errorf("the entry %q in Kafka's state topic is damaged", key)
		}
		if p := partitions[id]; p != nil {
			found[p] = append(found[p], rs.before(min(p.end.Load(), p.leaders().end(epoch)))...)
		}
	}
	for p, all := range found {
		slices.SortFunc(all, func(a, b offsetRange) int { return cmp.Compare(a.first, b.first) })
		for _, r := range all {
			p.dropped = p.dropped.add(r)
		}
	}
	return nil
}

// loadKeys copies from the keys topic what lies between the local marks and these.
func (l *Log) loadKeys(ctx context.Context, marks map[string]mark) error {
	// slack covers clocks that differ, and keys whose mark was still on its way.
	const slack, keysPerRun, keyBytes = time.Hour, 1 << 20, len(logstore.DupKey{})
	k := l.keys
	from, err1 := l.cluster.offset(ctx, k.address, max(0, k.manifest.Current.Add(-slack).UnixMilli()))
	end, err2 := l.cluster.offset(ctx, k.address, latest)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	if from < 0 {
		from = end
	}
	var keys []logstore.DupKey
	var maxClaimedMs int64
	var first, last time.Time
	flush := func() error {
		if len(keys) == 0 {
			return nil
		}
		run, err := k.Write(slices.Values(keys), len(keys), maxClaimedMs, last)
		if err != nil {
			return err
		}
		m := k.manifest
		m.Runs, keys, maxClaimedMs = append(slices.Clip(m.Runs), run), keys[:0], 0
		return cmp.Or(k.save(m), k.compact(ctx))
	}
	err := l.cluster.scan(ctx, k.address, from, end, func(r *kgo.Record) error {
		if len(r.Value) < keysHeadBytes || (len(r.Value)-keysHeadBytes)%keyBytes != 0 {
			return nil
		}
		if next := int64(binary.BigEndian.Uint64(r.Value)); next <= k.manifest.Marks[string(r.Key)].Next || next > marks[string(r.Key)].Next {
			return nil
		}
		if len(keys) >= keysPerRun || r.Timestamp.Sub(first) > slack {
			if err := flush(); err != nil {
				return err
			}
			first = r.Timestamp
		}
		last, maxClaimedMs = r.Timestamp, max(maxClaimedMs, int64(binary.BigEndian.Uint64(r.Value[8:])))
		for key := range slices.Chunk(r.Value[keysHeadBytes:], keyBytes) {
			keys = append(keys, logstore.DupKey(key))
		}
		return nil
	})
	if err := cmp.Or(err, flush()); err != nil {
		return err
	}
	m := k.manifest
	m.Marks, m.Current = marks, time.Now()
	return k.save(m)
}

// loadImportedKeys rebuilds the key files of the built-in log that this one came
// from. Each record holds a file's name, a place in it and the bytes there.
func (l *Log) loadImportedKeys(ctx context.Context, imported *importMeta) ([]dupkeys.Run, error) {
	runs := slices.DeleteFunc(slices.Clone(imported.Keys), func(run dupkeys.Run) bool {
		return time.Since(time.Unix(run.LastSec, 0)) > logstore.DupWindow
	})
	if len(runs) == 0 {
		return nil, nil
	}
	err := l.cluster.scan(ctx, l.keys.address, 0, imported.KeysEnd, func(r *kgo.Record) error {
		i := slices.IndexFunc(runs, func(run dupkeys.Run) bool { return run.Name() == string(r.Key) })
		if i < 0 || len(r.Value) < 8 {
			return nil
		}
		f, err := os.OpenFile(filepath.Join(l.keys.runsDir(), runs[i].Name()), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = f.WriteAt(r.Value[8:], int64(binary.BigEndian.Uint64(r.Value)))
		return errors.Join(err, f.Sync(), f.Close())
	})
	return slices.DeleteFunc(runs, func(run dupkeys.Run) bool {
		damage := run.Verify(vfs.OS{}, l.keys.runsDir())
		if damage != nil && err == nil {
			l.cluster.Logger.Error("duplicate keys from before the move are damaged: a retry of one of their events may be stored twice", "error", damage)
		}
		return damage != nil
	}), err
}
