package export

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"footfall/event"
	"footfall/event/jsonscan"
)

// maxLevels is far deeper than ingest lets in, and within PostgreSQL's stack.
const maxLevels = 1000

// table is where a topic's records go.
type table struct {
	name    string
	columns []event.Column
	// zeroCounts says that an integer left out is zero, and not unknown.
	zeroCounts bool
}

func tableOf(topic string) table {
	if topic == event.SessionsTopic {
		return table{"sessions", event.Visits.Columns(), true}
	}
	return table{"events", event.Events.Columns(), false}
}

// cell is one field of a row. Its text is borrowed from the line or the parser.
type cell struct {
	set    bool
	text   []byte // valid UTF-8, for Text and Object
	number int64  // an Integer, or a Timestamp in Unix milliseconds
	times  event.TimeReader
}

// parser splits stored lines into cells by the table's columns. It differs from
// event.Schema.Decode in copying nothing and in having no way to fail: a value
// that does not fit its column is null, so that no line can block a sink.
type parser struct {
	table
	cells []cell
	// scratch holds rewritten values. Its owner empties it once the cells that
	// point into it have been used.
	scratch []byte
}

func newParser(t table) *parser { return &parser{table: t, cells: make([]cell, len(t.columns))} }

// parse returns cells that last until the next call.
func (p *parser) parse(line []byte) []cell {
	for i, column := range p.columns {
		p.cells[i].set, p.cells[i].number = p.zeroCounts && column.Kind == event.Integer, 0
	}
	scan := jsonscan.Scanner{Text: jsonscan.View(line)}
	next := 0
	for more := scan.Take('{'); more; more = scan.Take(',') {
		var ok bool
		if next, ok = p.key(&scan, next); !ok {
			break
		}
		if next < 0 {
			scan.Skip(maxLevels)
		} else {
			p.value(&scan, line, p.columns[next].Kind, &p.cells[next])
		}
		next++
	}
	return p.cells
}

// key reads a name and returns its column, or -1. Lines are in stored order, so
// it is nearly always one of the next few, byte for byte.
func (p *parser) key(scan *jsonscan.Scanner, from int) (column int, ok bool) {
	rest := scan.Text[scan.Pos:]
	for i := from; i < len(p.columns); i++ {
		name := p.columns[i].Name
		if n := len(name); len(rest) > n+2 && rest[n+2] == ':' && rest[n+1] == '"' && rest[0] == '"' && rest[1:n+1] == name {
			scan.Pos += n + 3
			return i, true
		}
	}
	name, _, ok := scan.Key()
	return slices.IndexFunc(p.columns, func(c event.Column) bool { return c.Name == name }), ok
}

func (p *parser) value(scan *jsonscan.Scanner, line []byte, kind event.Kind, c *cell) {
	quoted, start := scan.Peek() == '"', len(p.scratch)
	switch {
	case kind == event.Text && quoted:
		raw, escaped, ok := scan.Quoted()
		if c.set = ok; ok && escaped {
			p.scratch = jsonscan.AppendUnescaped(p.scratch, raw)
			c.text = p.scratch[start:]
		} else if ok {
			c.text = line[scan.Pos-1-len(raw) : scan.Pos-1]
		}
		if scan.BadText {
			c.text = bytes.ToValidUTF8(c.text, []byte("\uFFFD"))
		}
	case kind == event.Timestamp && quoted:
		raw, _, _ := scan.Quoted()
		c.number, c.set = c.times.Millis(raw)
	default:
		raw, ok := scan.Raw(maxLevels)
		if ok && kind == event.Integer {
			n, err := strconv.ParseInt(raw, 10, 64)
			c.set, c.number = err == nil, n
		} else if ok && kind == event.Object {
			c.set, c.text = true, line[scan.Pos-len(raw):scan.Pos]
			if scan.BadText {
				c.text = portableJSON(c.text)
			}
		}
	}
}

// portableJSON replaces what JSON's grammar allows and its readers refuse: half
// a surrogate pair, and bytes that are not UTF-8. It copies only if it must.
func portableJSON(text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	if !bytes.Contains(text, []byte(`\ud`)) && !bytes.Contains(text, []byte(`\uD`)) {
		return text
	}
	return jsonEscape.ReplaceAllFunc(text, func(escape []byte) []byte {
		if len(escape) == len(`\ud800`) {
			return []byte(`\ufffd`)
		}
		return escape
	})
}

// jsonEscape matches a surrogate pair, else half of one, else the start of any other escape.
var jsonEscape = regexp.MustCompile(`\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|\\u(?i:d[89a-f]..)|\\[\\u]`)

// withoutNUL replaces the one character that PostgreSQL and most CSV readers refuse.
func withoutNUL(text []byte) []byte {
	if bytes.IndexByte(text, 0) < 0 {
		return text
	}
	return bytes.ReplaceAll(text, []byte{0}, []byte("\uFFFD"))
}
