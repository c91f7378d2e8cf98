package rollup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"footfall/consumer"
	"footfall/internal/vfs"
)

// The file is the magic, a version, a gob stream and a CRC-32 of all that. Both
// numbers are 32 bits, little-endian. Later versions keep this frame, so that
// damage is never taken for a newer file. The stream is a header, each generation
// of visits and each bucket, apart because gob holds a whole value in memory.
const (
	fileMagic   = "footfall rollups"
	fileVersion = 1
)

var (
	errDamaged  = errors.New("the file is damaged")
	errOtherLog = errors.New("the file belongs to another log")
	errNewer    = errors.New("the file is from a newer Footfall")
)

type fileHeader struct {
	LogID      string
	Positions  consumer.Positions
	ReceivedMs map[partition]int64
	Buckets    [tiers]int
	Dropped    [tiers]bool
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// save replaces the file atomically, and returns its size.
func (f *figures) save(fsys vfs.FS, path, logID string) (size byteCount, err error) {
	err = vfs.Replace(fsys, path, func(file io.Writer) error {
		sum := crc32.NewIEEE()
		w := bufio.NewWriterSize(io.MultiWriter(file, sum, &size), 256<<10)
		if err := f.encode(w, logID); err != nil {
			return err
		}
		return binary.Write(file, binary.LittleEndian, sum.Sum32())
	})
	return size, err
}

func (f *figures) encode(w *bufio.Writer, logID string) error {
	_, _ = w.Write(binary.LittleEndian.AppendUint32([]byte(fileMagic), fileVersion)) // Flush repeats an error
	header := fileHeader{LogID: logID, Positions: f.positions, ReceivedMs: f.receivedMs}
	for i, t := range f.tiers {
		header.Buckets[i], header.Dropped[i] = len(t.buckets), t.dropped
	}
	encoder := gob.NewEncoder(w)
	if err := encoder.Encode(header); err != nil {
		return err
	}
	for _, generation := range f.visits {
		if err := encoder.Encode(generation); err != nil {
			return err
		}
	}
	for _, t := range f.tiers {
		for _, b := range t.buckets {
			if err := encoder.Encode(b); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}

func decode(data []byte, logID string) (*figures, error) {
	const start, sumBytes = len(fileMagic) + 4, 4
	end := len(data) - sumBytes
	if end < start || !bytes.HasPrefix(data, []byte(fileMagic)) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errDamaged
	}
	if version := binary.LittleEndian.Uint32(data[len(fileMagic):]); version > fileVersion {
		return nil, fmt.Errorf("%w (format %d); run that version, or rebuild the figures to replace it", errNewer, version)
	}
	f := newFigures(logID)
	header := fileHeader{Positions: f.positions, ReceivedMs: f.receivedMs}
	decoder := gob.NewDecoder(bytes.NewReader(data[start:end]))
	if err := decoder.Decode(&header); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	if header.LogID != logID {
		return nil, errOtherLog
	}
	for i := range f.visits {
		if err := decoder.Decode(&f.visits[i]); err != nil {
			return nil, fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	for i := range f.tiers {
		t := &f.tiers[i]
		t.dropped = header.Dropped[i]
		for range header.Buckets[i] {
			b := new(bucket)
			if err := decoder.Decode(b); err != nil {
				return nil, fmt.Errorf("%w: %w", errDamaged, err)
			}
			t.buckets = append(t.buckets, b)
		}
	}
	return f, nil
}
