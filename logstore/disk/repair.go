package disk

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"footfall/internal/vfs"
	"footfall/logstore"
	"footfall/logstore/dupkeys"
)

// Repair mends a data folder that is not in use, and returns what was wrong
// with it. Damaged files are kept as they were under damaged/. Offsets that
// cannot be read become gaps, which readers pass over.
func Repair(dir string, opts Options) (Report, error) {
	l, err := lockExisting(dir, opts)
	if err != nil {
		return Report{}, err
	}
	report, err := l.verify()
	if err == nil && len(report.Faults) > 0 {
		err = l.repair(&report)
	}
	return report, errors.Join(err, l.release())
}

func (l *Log) repair(report *Report) error {
	if l.catalog.Load().TierOwner != 0 && l.tier == nil {
		return errors.New("this log has a tier, which may hold good copies: give --tier as the server has it")
	}
	if l.catalog.Load().LogID == "" {
		if err := l.rebuildManifest(); err != nil {
			return err
		}
	}
	if err := l.recover(); err != nil {
		return err
	}
	gaps := map[uint32][]offsetRange{}
	for _, p := range l.catalog.Load().partitions {
		if err := l.tier.replaceDamaged(p); err != nil {
			return err
		}
		var found Report
		segments, err := l.inspect(p, &found)
		for _, s := range segments {
			err = errors.Join(err, l.repairSegment(p, s))
		}
		if err != nil {
			return err
		}
		for _, f := range found.Faults {
			if f.Next > f.First {
				gaps[p.id] = append(gaps[p.id], offsetRange{f.First, f.Next})
				if !slices.Contains(report.Faults, f) { // replaying the journal showed it
					report.Faults = append(report.Faults, f)
				}
			}
		}
	}
	var keys []dupkeys.Run
	for _, run := range l.catalog.Load().Keys {
		if run.Verify(l.fs, l.path(keysDir)) == nil {
			keys = append(keys, run)
		} else if err := l.setAside(l.path(keysDir, run.Name())); err != nil {
			return err
		}
	}
	return l.checkpoint(func(m *manifest) {
		m.Keys = keys
		for meta := range m.partitions {
			meta.Gaps = slices.SortedFunc(slices.Values(slices.Concat(meta.Gaps, gaps[meta.ID])),
				func(a, b offsetRange) int { return int(a.First - b.First) })
		}
	})
}

// repairSegment writes a damaged segment again with its good batches only.
func (l *Log) repairSegment(p *partition, s inspected) error {
	path := p.dataPath(s.segment)
	if !s.faulty {
		return l.writeIndex(p, s.segment, 0, encodeIndex(s.good))
	}
	if len(s.good) == 0 {
		if err := l.setAside(path); err != nil {
			return err
		}
		return l.removeSegment(p, s.segment)
	}
	if err := l.copyAside(p, s.segment); err != nil {
		return err
	}
	original, err := l.fs.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = original.Close() }()
	var headers []header
	err = vfs.Replace(l.fs, path+repairedSuffix, func(w io.Writer) error {
		prev, position := header{}, int64(0)
		for _, h := range s.good {
			frame := io.NewSectionReader(original, h.position+leadBytes(s.codec), h.frameBytes)
			h.position = position
			prev, position = h.after(prev), h.end(s.codec)
			headers = append(headers, prev)
			if _, err := w.Write(prev.appendLead(nil, s.codec)); err != nil {
				return err
			}
			if _, err := io.Copy(w, frame); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = l.finishRepairs(p)
	}
	if err != nil {
		return err
	}
	return l.writeIndex(p, s.segment, 0, encodeIndex(headers))
}

const repairedSuffix = ".repaired"

// finishRepairs puts rewritten segments in place, also after a crash. The old
// index must not describe the new file, nor the damaged file be left without it.
func (l *Log) finishRepairs(p *partition) error {
	entries, err := l.fs.List(p.dir)
	for _, e := range entries {
		name, repaired := strings.CutSuffix(e.Name, repairedSuffix)
		s, ok := parseSegmentName(name)
		if err != nil || !repaired || !ok {
			continue
		}
		p.dirty.drop(p.indexPath(s))
		if err = l.setAside(p.indexPath(s)); err == nil {
			err = l.fs.Rename(p.dataPath(s)+repairedSuffix, p.dataPath(s))
		}
		p.dirty.dirs = append(p.dirty.dirs, p.dir)
	}
	return err
}

// listPartitionDirs returns the partition numbers that have folders, by topic.
func (l *Log) listPartitionDirs() (map[string][]int, error) {
	found := map[string][]int{}
	topics, err := l.fs.List(l.path(topicsDir))
	for _, t := range topics {
		if !t.Dir || logstore.ValidateTopicName(t.Name) != nil {
			continue
		}
		entries, listErr := l.fs.List(l.path(topicsDir, t.Name))
		err = errors.Join(err, listErr)
		for _, e := range entries {
			if n, err := strconv.Atoi(e.Name); e.Dir && err == nil && n >= 0 && n < logstore.MaxPartitions {
				found[t.Name] = append(found[t.Name], n)
			}
		}
	}
	return found, err
}

// rebuildManifest makes a manifest from the folders and the journal, for a new
// log with the old events. Settings, state and duplicate keys are not there to
// find, so the topics are set to keep everything.
func (l *Log) rebuildManifest() error {
	found, err := l.listPartitionDirs()
	if err != nil {
		return err
	}
	m := newManifest()
	m.LastPartitionID = 1 << 30 // clear of any id that a tier may know
	ids, err := l.surveyJournal(m)
	if err != nil {
		return err
	}
	for place, id := range ids {
		found[place.Topic], m.LastPartitionID = append(found[place.Topic], place.Partition), max(m.LastPartitionID, id)
	}
	for name, numbers := range found {
		keepAll := logstore.TopicConfig{Retention: logstore.Forever, RetentionBytes: logstore.Forever}
		m.addTopic(name, keepAll, max(slices.Max(numbers)+1, l.opts.Defaults.Partitions))
		for i := range m.topic(name).Partitions {
			meta := &m.topic(name).Partitions[i]
			if id, ok := ids[linePlace{name, i}]; ok {
				meta.ID = id
			}
			segments, err := l.listSegments(l.newPartition(0, name, i))
			if err != nil {
				return err
			}
			if n := len(segments); n > 0 {
				last := segments[n-1]
				meta.Start, meta.Head = segments[0].first, head{last.first + 1, last.first, last.bytes}
			}
		}
	}
	if err := l.tier.identify(m); err != nil {
		return err
	}
	if err := errors.Join(l.setAside(l.manifests.path(0)), l.setAside(l.manifests.path(1)), l.setAside(l.path(keysDir))); err != nil {
		return err
	}
	_, err = l.manifests.save(m)
	return err
}

type linePlace struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
}

// surveyJournal points a manifest at all that the journal holds, and returns
// the ids that the journal uses for its partitions.
func (l *Log) surveyJournal(m *manifest) (map[linePlace]uint32, error) {
	j, frames, err := unnamedJournal(l.fs, l.path(journalName))
	if j == nil {
		return nil, err
	}
	defer func() { _ = j.file.Close() }()
	if len(frames) == 0 {
		return nil, nil
	}
	ids, seen := map[linePlace]uint32{}, map[uint32]bool{}
	j.ReplayFrom = math.MaxInt64
	var buf []byte
	for _, f := range frames {
		payload, err := j.payload(f, &buf)
		if payload != nil && err == nil {
			j.ReplayFrom = min(j.ReplayFrom, f.position)
			err = eachEntry(payload, func(e *entry) {
				var place linePlace
				if e.kind == kindEvent && !seen[e.partitionID] && json.Unmarshal(e.value, &place) == nil {
					ids[place], seen[e.partitionID] = e.partitionID, true
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	m.Journal = &j.journalMeta
	return ids, nil
}
