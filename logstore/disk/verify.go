package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"footfall/logstore"
)

// Report is what Verify or Repair found.
type Report struct {
	// What was checked and is whole. Events that are only in the journal or the
	// tier are not counted.
	Segments, Events, Bytes int64
	Faults                  []Fault
}

// Fault is one damaged place.
type Fault struct {
	File     string
	Position int64 // in bytes
	Cause    string
	// The offsets from First up to Next cannot be read. They are equal where no
	// stored event is known to be affected.
	Topic       string
	Partition   int
	First, Next int64
	// Heals is set for what the server mends by itself and a power cut can leave.
	Heals bool
}

func (f Fault) String() string {
	var s strings.Builder
	fmt.Fprintf(&s, "%s at byte %d: %s", f.File, f.Position, f.Cause)
	if f.Next > f.First {
		fmt.Fprintf(&s, "; offsets %d to %d of %s/%d cannot be read", f.First, f.Next-1, f.Topic, f.Partition)
	}
	if f.Heals {
		s.WriteString("; no event is affected, and the server mends this by itself")
	}
	return s.String()
}

// lockExisting is lockLog for a folder that must already hold a log.
func lockExisting(dir string, opts Options) (*Log, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	entries, err := opts.FS.List(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Name == topicsDir || strings.HasPrefix(e.Name, "manifest.") {
			return lockLog(dir, opts)
		}
	}
	return nil, fmt.Errorf("%s is not a data folder: it has no manifest and no topics", dir)
}

// Verify checks every checksum in a data folder that is not in use, and changes nothing.
func Verify(dir string, opts Options) (Report, error) {
	l, err := lockExisting(dir, opts)
	if err != nil {
		return Report{}, err
	}
	report, err := l.verify()
	return report, errors.Join(err, l.release())
}

func (l *Log) verify() (report Report, _ error) {
	m, faults := l.manifests.load()
	for i, err := range faults {
		if errors.Is(err, errNewerFormat) || errors.Is(err, fs.ErrPermission) {
			return report, err
		} else if err != nil {
			report.Faults = append(report.Faults, Fault{File: l.manifests.path(i), Cause: err.Error(), Heals: m != nil})
		}
	}
	if m == nil {
		return report, nil
	}
	l.install(m)
	j, _, journalFaults, err := openJournal(l.fs, l.path(journalName), m)
	if err != nil {
		return report, err
	} else if j != nil {
		_ = j.file.Close()
	}
	report.Faults = append(report.Faults, journalFaults...)
	for _, run := range m.Keys {
		if err := run.Verify(l.fs, l.path(keysDir)); err != nil {
			report.Faults = append(report.Faults, Fault{File: l.path(keysDir, run.Name()), Cause: err.Error()})
		}
	}
	for _, p := range l.catalog.Load().partitions {
		if _, err := l.inspect(p, &report); err != nil {
			return report, err
		}
	}
	return report, nil
}

// inspected is a segment with the batches in it whose frames are whole.
type inspected struct {
	segment
	good   []header
	faulty bool
}

// inspect checks the synced part of a partition.
func (l *Log) inspect(p *partition, report *Report) ([]inspected, error) {
	segments, err := l.listSegments(p)
	if err != nil {
		return nil, err
	}
	c := inspection{Log: l, p: p, report: report, next: max(p.meta.Start, p.meta.LocalFrom)}
	var all []inspected
	for _, s := range segments {
		whole := p.meta.Head.syncedBytes(s) == s.bytes
		if s.bytes = p.meta.Head.syncedBytes(s); !p.meta.holdsLocally(s) {
			continue
		}
		c.reach(s.first)
		result, err := c.segment(s, whole)
		if err != nil {
			return nil, err
		}
		all = append(all, result)
	}
	c.reach(p.meta.Head.Next)
	return all, nil
}

// inspection walks a partition in order of offset.
type inspection struct {
	*Log
	p      *partition
	report *Report
	next   int64 // the offset that should come next
	// pending is a damaged place whose last offset is not yet known.
	pending *Fault
	// file and end say where the last good batch ended.
	file string
	end  int64
}

func (c *inspection) fault(file string, position int64, cause string) {
	if c.pending == nil {
		c.pending = &Fault{File: file, Position: position, Cause: cause}
	}
}

// reach accounts for the offsets before one that is readable.
func (c *inspection) reach(offset int64) {
	first := c.p.meta.skipGaps(c.next)
	if first < offset && c.file != "" {
		c.fault(c.file, c.end, "the file ends early, or the segment after it is missing, or the journal lost them")
	} else if first < offset {
		c.fault(c.p.dataPath(segment{first: first, codec: c.p.limits.codec}), 0, "the segment is missing")
	}
	if f := c.pending; f != nil {
		f.Topic, f.Partition, f.First, f.Next = c.p.topic, c.p.number, min(first, offset), offset
		c.report.Faults, c.pending = append(c.report.Faults, *f), nil
	}
	c.next = max(c.next, offset)
}

func (c *inspection) segment(s segment, whole bool) (inspected, error) {
	result := inspected{segment: s}
	headers, index, err := c.scanSegment(c.p, s)
	if err != nil {
		return result, err
	}
	file, err := c.fs.Open(c.p.dataPath(s))
	if err != nil {
		return result, err
	}
	defer func() { _ = file.Close() }()
	buf := c.borrow()
	defer c.scratch.Put(buf)
	c.file, c.end = c.p.dataPath(s), 0
	damage := func(position int64, cause string) {
		result.faulty = true
		c.fault(c.file, position, cause)
	}
	for _, h := range headers {
		if h.position > c.end {
			damage(c.end, "no batch starts here")
		}
		c.end = h.end(s.codec)
		if err := checkBatch(io.NewSectionReader(file, h.position, h.storedBytes(s.codec)), s.codec, h, buf); err != nil {
			damage(h.position, err.Error())
			frame := io.NewSectionReader(file, h.position+leadBytes(s.codec), h.frameBytes)
			if checkBatch(frame, logstore.None, h, buf) != nil {
				continue // else only its header is damaged, and the index has that
			}
		}
		c.reach(h.first)
		c.next, result.good = h.next, append(result.good, h)
		c.report.Events, c.report.Bytes = c.report.Events+h.count, c.report.Bytes+h.storedBytes(s.codec)
	}
	if c.end < s.bytes || s.bytes == 0 {
		damage(c.end, "the file is cut short, or no batch starts here")
	}
	c.report.Segments++
	want := encodeIndex(headers)
	if !result.faulty && (!bytes.HasPrefix(index, want) || whole && len(index)%headerBytes != 0) {
		c.report.Faults = append(c.report.Faults, Fault{File: c.p.indexPath(s), Cause: errBadIndex.Error(), Heals: true})
	}
	return result, nil
}
