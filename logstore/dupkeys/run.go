package dupkeys

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"math/bits"

	"footfall/internal/vfs"
)

// Run describes one immutable file of keys: Blocks filter blocks, then Keys
// sorted entries. The log keeps the description in its manifest.
type Run struct {
	ID     uint64 `json:"id"`
	Keys   int64  `json:"keys"`
	Blocks int64  `json:"blocks"`
	// MaxClaimedMs is the latest time that any of its events claimed.
	MaxClaimedMs int64 `json:"max_claimed_ms"`
	// FirstSec and LastSec bound the times at which its keys were stored.
	FirstSec   int64  `json:"first_s"`
	LastSec    int64  `json:"last_s"`
	FilterCRC  uint32 `json:"filter_crc"`
	EntriesCRC uint32 `json:"entries_crc"`
}

// Bytes is the size of the file.
func (r Run) Bytes() int64 { return r.Blocks*blockBytes + r.Keys*entryBytes }

const (
	entryBytes   = 16
	blockBytes   = 64 // one cache line: first entry, entry count, filter words
	filterWords  = 7
	keysPerBlock = 36 // about one false maybe in 200
	bufferBytes  = 128 << 10
)

var (
	le         = binary.LittleEndian
	errDamaged = errors.New("the checksum does not match")
)

func newCRC() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// entry is a 96-bit key and the Unix second at which it was stored.
type entry struct {
	high        uint64
	low, second uint32
}

func decodeEntry(b []byte) entry { return entry{le.Uint64(b), le.Uint32(b[8:]), le.Uint32(b[12:])} }

func compareEntries(a, b entry) int { return cmp.Compare(a.high, b.high) }

// block grows with the key, so a sorted stream fills the blocks in order.
func (e entry) block(blocks int64) int64 {
	index, _ := bits.Mul64(e.high, uint64(blocks))
	return int64(index)
}

// filterBits has six bits for each filter word, none of which picked the block.
func (e entry) filterBits() uint64 { return uint64(e.low) | e.high<<32 }

func (e entry) maybeIn(block []byte) bool {
	picks, all := e.filterBits(), uint64(1)
	words := block[8:blockBytes]
	for i := range filterWords {
		all &= le.Uint64(words[8*i:]) >> (picks >> (6 * i) & 63)
	}
	return all == 1
}

// runWriter streams sorted entries into a file in constant memory.
type runWriter struct {
	run                   Run
	filter, entries       *bufio.Writer
	filterCRC, entriesCRC hash.Hash32
	blocksDone, first     int64
	words                 [filterWords]uint64
	scratch               [blockBytes]byte
}

func newRunWriter(f vfs.File, run Run, mostKeys int64) *runWriter {
	run.Blocks = mostKeys/keysPerBlock + 1
	w := &runWriter{run: run, filterCRC: newCRC(), entriesCRC: newCRC()}
	size := int(min(bufferBytes, mostKeys*entryBytes+blockBytes))
	w.filter = bufio.NewWriterSize(io.MultiWriter(io.NewOffsetWriter(f, 0), w.filterCRC), size)
	w.entries = bufio.NewWriterSize(io.MultiWriter(io.NewOffsetWriter(f, run.Blocks*blockBytes), w.entriesCRC), size)
	return w
}

// add leaves write errors to finish: a bufio.Writer keeps its first.
func (w *runWriter) add(e entry) {
	w.fillBlocks(e.block(w.run.Blocks))
	picks := e.filterBits()
	for i := range w.words {
		w.words[i] |= 1 << (picks >> (6 * i) & 63)
	}
	_, _ = w.entries.Write(le.AppendUint32(le.AppendUint32(le.AppendUint64(w.scratch[:0], e.high), e.low), e.second))
	w.run.Keys++
}

func (w *runWriter) fillBlocks(until int64) {
	for ; w.blocksDone < until; w.blocksDone++ {
		b := le.AppendUint32(le.AppendUint32(w.scratch[:0], uint32(w.first)), uint32(w.run.Keys-w.first))
		for _, word := range w.words {
			b = le.AppendUint64(b, word)
		}
		_, _ = w.filter.Write(b)
		w.first, w.words = w.run.Keys, [filterWords]uint64{}
	}
}

func (w *runWriter) finish() (Run, error) {
	w.fillBlocks(w.run.Blocks)
	err := errors.Join(w.filter.Flush(), w.entries.Flush())
	w.run.FilterCRC, w.run.EntriesCRC = w.filterCRC.Sum32(), w.entriesCRC.Sum32()
	return w.run, err
}

// check reads a whole file against its description.
func (r Run) check(f vfs.File) error {
	filter, entries := newCRC(), newCRC()
	file := io.NewSectionReader(f, 0, r.Bytes())
	_, err1 := io.CopyN(filter, file, r.Blocks*blockBytes)
	_, err2 := io.CopyN(entries, file, r.Keys*entryBytes)
	if err := cmp.Or(err1, err2); errors.Is(err, io.EOF) {
		return errors.New("the file is cut short")
	} else if err != nil {
		return err
	}
	if filter.Sum32() != r.FilterCRC || entries.Sum32() != r.EntriesCRC {
		return errDamaged
	}
	return nil
}
