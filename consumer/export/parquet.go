package export

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"

	"footfall/event"
)

const (
	// Rows are turned into columns in blocks that stay in the processor's cache.
	blockRows  = 256
	blockBytes = 256 << 10
	// Larger pages compress better and faster, and each column holds one in memory.
	pageBytes = 256 << 10
	// A row group is held in memory, compressed, until one of these is reached.
	rowGroupRows  = 122_880
	rowGroupBytes = 8 << 20
	// A column whose dictionary outgrows this goes on without one.
	dictionaryBytes = 4 << 20
	// Compressed pages wait in chunks. Most columns never fill one of the default size.
	chunkBytes = 16 << 10
)

// pageCodec is zstd with a window that fits a page. The library's own keeps
// 16 MB for each encoder, and builds them anew after garbage collections.
type pageCodec struct {
	*parquetzstd.Codec
	encoder *zstd.Encoder
}

func (c pageCodec) Encode(dst, src []byte) ([]byte, error) {
	return c.encoder.EncodeAll(src, dst[:0]), nil
}

func newParquet() *format {
	encoder, _ := zstd.NewWriter(nil, // the options are constant and valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(2*pageBytes), zstd.WithEncoderConcurrency(maxWorkers+1),
		zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true)) // or a block of random ids is stored as it is
	shared := []parquet.WriterOption{
		parquet.Compression(pageCodec{new(parquetzstd.Codec), encoder}), parquet.ColumnPageBuffers(parquet.NewChunkBufferPool(chunkBytes)),
	}
	return &format{jobSize{events: 1_000_000, bytes: 1 << 30}, func(out io.Writer, t table) (fileWriter, error) {
		return createParquet(out, t, shared), nil
	}}
}

// orderedGroup keeps columns in stored order; parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func parquetNode(column event.Column) parquet.Node {
	switch {
	case column.Kind == event.Integer:
		return parquet.Encoded(parquet.Int(64), &parquet.Plain)
	case column.Kind == event.Timestamp:
		return parquet.Encoded(parquet.Timestamp(parquet.Millisecond), &parquet.Plain)
	case column.Kind == event.Object:
		return parquet.Encoded(parquet.JSON(), &parquet.Plain)
	case strings.HasSuffix(column.Name, "url"), strings.HasSuffix(column.Name, "_id"),
		slices.Contains([]string{"id", "path", "title", "referrer"}, column.Name): // too varied for a dictionary
		return parquet.Encoded(parquet.String(), &parquet.Plain)
	}
	return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
}

type parquetFile struct {
	mu     sync.Mutex // covers writer
	writer *parquet.GenericWriter[any]
	table  table
}

func createParquet(out io.Writer, t table, shared []parquet.WriterOption) *parquetFile {
	root := orderedGroup{Group: parquet.Group{}}
	// Version 1 pages and these encodings are what every reader knows.
	options := []parquet.WriterOption{
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.PageBufferSize(pageBytes), parquet.DictionaryMaxBytes(dictionaryBytes),
	}
	for _, column := range t.columns {
		node := parquet.Optional(parquetNode(column))
		root.Group[column.Name] = node
		root.fields = append(root.fields, parquet.Group{column.Name: node}.Fields()...)
		if column.Kind == event.Text || column.Kind == event.Object {
			// Unsorted text has bounds that rule nothing out, and a long value would swell the footer.
			options = append(options, parquet.SkipPageBounds(column.Name))
		}
	}
	return &parquetFile{writer: parquet.NewGenericWriter[any](out, append(slices.Concat(options, shared), parquet.NewSchema(t.name, root))...), table: t}
}

func (f *parquetFile) begin() rowWriter {
	f.mu.Lock()
	defer f.mu.Unlock()
	blanks := make([]parquet.Value, len(f.table.columns))
	for i, column := range f.table.columns {
		if blanks[i] = parquet.Int64Value(0); column.Kind == event.Text || column.Kind == event.Object {
			blanks[i] = parquet.ByteArrayValue(nil)
		}
		blanks[i] = blanks[i].Level(0, 1, i)
	}
	return &parquetRows{
		file: f, blanks: blanks, group: f.writer.BeginRowGroup(), parser: newParser(f.table),
		block: make([]parquet.Value, blockRows*len(f.table.columns)),
	}
}

func (f *parquetFile) finish() error { return f.writer.Close() }

// parquetRows encodes and compresses row groups without holding the file's lock.
type parquetRows struct {
	file   *parquetFile
	group  *parquet.ConcurrentRowGroupWriter
	parser *parser
	blanks []parquet.Value // of each column's type and levels
	block  []parquet.Value // blockRows values for each column in turn
	rows   int             // in group
}

func (r *parquetRows) write(lines []byte) error {
	for len(lines) > 0 {
		var rows int
		rows, lines = r.fillBlock(lines)
		for i, column := range r.group.ColumnWriters() {
			if _, err := column.WriteRowValues(r.block[i*blockRows:][:rows]); err != nil {
				return err
			}
		}
		if r.rows += rows; r.rows >= rowGroupRows || r.group.Size() >= rowGroupBytes {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *parquetRows) fillBlock(lines []byte) (rows int, rest []byte) {
	r.parser.scratch = r.parser.scratch[:0]
	for rest = lines; rows < blockRows && len(rest) > 0 && len(lines)-len(rest) < blockBytes; rows++ {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte{'\n'})
		cells := r.parser.parse(line)
		for i := range cells {
			value, c := &r.block[i*blockRows+rows], &cells[i]
			switch kind := r.parser.columns[i].Kind; {
			case !c.set:
				*value = parquet.Value{}
			case kind == event.Text || kind == event.Object:
				*value = r.blanks[i]
				*payloadOf(value) = payload{unsafe.SliceData(c.text), int64(len(c.text))}
			default:
				*value = r.blanks[i]
				payloadOf(value).number = c.number
			}
		}
	}
	return rows, rest
}

// payload is how a parquet.Value begins: a text and its length, or a number.
// Setting it in place saves a tenth of an export over the library's constructors,
// which copy the value twice. Every test that reads a file back checks the layout.
type payload struct {
	text   *byte
	number int64
}

func payloadOf(value *parquet.Value) *payload { return (*payload)(unsafe.Pointer(value)) }

func (r *parquetRows) flush() error {
	if r.rows == 0 {
		return nil
	}
	r.rows = 0
	if err := r.group.Flush(); err != nil {
		return err
	}
	r.file.mu.Lock()
	defer r.file.mu.Unlock()
	_, err := r.group.Commit()
	return err
}
