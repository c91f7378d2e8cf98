package export

import (
	"bytes"
	"io"
	"strconv"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"footfall/event"
)

// format is a kind of file.
type format struct {
	size   jobSize // chosen to give files of about 100 to 250 MB
	create func(out io.Writer, t table) (fileWriter, error)
}

// fileWriter builds one file from rows that several goroutines add.
type fileWriter interface {
	// begin returns a writer for one goroutine.
	begin() rowWriter
	// finish ends the file, once every rowWriter has been flushed.
	finish() error
}

type rowWriter interface {
	// write adds whole lines, and keeps no reference to them.
	write(lines []byte) error
	flush() error
}

func formatNamed(name string) *format {
	textSize := jobSize{events: 1_000_000, bytes: 256 << 20}
	switch name {
	case "parquet":
		return newParquet()
	case "csv":
		return &format{textSize, createCSV}
	case "ndjson":
		return &format{textSize, createNDJSON}
	}
	return nil
}

// textFile is a file of lines, to which each batch is added whole.
type textFile struct {
	mu    sync.Mutex // covers out
	out   io.Writer
	table table
	csv   bool
}

func createNDJSON(out io.Writer, _ table) (fileWriter, error) { return &textFile{out: out}, nil }

func createCSV(out io.Writer, t table) (fileWriter, error) {
	var header []byte
	for _, column := range t.columns {
		header = append(append(header, column.Name...), ',')
	}
	header[len(header)-1] = '\n'
	_, err := out.Write(header)
	return &textFile{out: out, table: t, csv: true}, err
}

func (f *textFile) begin() rowWriter {
	if f.csv {
		return &csvRows{textFile: f, parser: newParser(f.table)}
	}
	return f
}

func (f *textFile) write(lines []byte) error { return f.add(portableJSON(lines)) }
func (f *textFile) flush() error             { return nil }
func (f *textFile) finish() error            { return nil }

func (f *textFile) add(text []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := f.out.Write(text)
	return err
}

type csvRows struct {
	*textFile
	parser *parser
	buf    []byte
}

func (r *csvRows) write(lines []byte) error {
	buf := r.buf[:0]
	for line := range bytes.Lines(lines) {
		r.parser.scratch = r.parser.scratch[:0]
		for i, c := range r.parser.parse(line) {
			switch kind := r.table.columns[i].Kind; {
			case !c.set:
			case kind == event.Integer:
				buf = strconv.AppendInt(buf, c.number, 10)
			case kind == event.Timestamp:
				buf = time.UnixMilli(c.number).UTC().AppendFormat(buf, event.TimeLayout)
			default:
				buf = appendCSVText(buf, withoutNUL(c.text))
			}
			buf = append(buf, ',')
		}
		buf[len(buf)-1] = '\n'
	}
	r.buf = buf
	return r.add(buf)
}

// appendCSVText quotes text, behind an apostrophe if a spreadsheet would run it.
func appendCSVText(buf, text []byte) []byte {
	buf = append(buf, '"')
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return unicode.Is(unicode.Zs, r) }))
	switch first {
	case '=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠':
		buf = append(buf, '\'')
	}
	for {
		quote := bytes.IndexByte(text, '"')
		if quote < 0 {
			return append(append(buf, text...), '"')
		}
		buf, text = append(append(buf, text[:quote+1]...), '"'), text[quote+1:]
	}
}
