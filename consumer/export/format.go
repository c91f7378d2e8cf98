package export

import (
	"bytes"
	"io"
	"strconv"
	"strings"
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

// appendCSVText quotes text, with an apostrophe wherever a spreadsheet would start to run it.
func appendCSVText(buf, text []byte) []byte {
	buf = append(buf, '"')
	start := bytes.TrimLeftFunc(text, func(r rune) bool { return unicode.Is(unicode.Zs, r) })
	if isFormula(start) || len(start) > 0 && isBreak(start[0]) {
		buf = append(buf, '\'')
	}
	done := 0
	for i, c := range text {
		switch {
		case c == '"':
			buf, done = append(append(buf, text[done:i+1]...), '"'), i+1
		// Where a spreadsheet splits at semicolons or tabs, our quotes stand inside
		// its cell and protect nothing.
		case (c == ';' || isBreak(c)) && isFormula(bytes.TrimLeft(text[i+1:], `"`)):
			buf, done = append(append(buf, text[done:i+1]...), '\''), i+1
		}
	}
	return append(append(buf, text[done:]...), '"')
}

func isBreak(c byte) bool { return c == '\t' || c == '\r' || c == '\n' }

func isFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(text)
	return strings.ContainsRune("=+-@＝＋－＠", first)
}
