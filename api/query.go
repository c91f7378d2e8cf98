package api

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"footfall/api/wire"
	"footfall/consumer"
	"footfall/internal/units"
)

const maxWait = 5 * time.Minute

// query reads a request's parameters and keeps the first error. An empty value
// counts as absent, so that a shell loop can start with an unset variable.
type query struct {
	url.Values
	err error
}

// anyQuery reports a malformed parameter, which URL.Query would drop in silence.
func anyQuery(r *http.Request) *query {
	values, err := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	q := &query{Values: values}
	if err != nil {
		q.fail(invalid("the query is malformed (%.100v); percent-encode its values", err))
	}
	return q
}

// parseQuery refuses parameters other than the known ones: a misspelt "from"
// would otherwise read a topic from its start, again and again.
func parseQuery(r *http.Request, known ...string) *query {
	q := anyQuery(r)
	for _, name := range slices.Sorted(maps.Keys(q.Values)) {
		if !slices.Contains(known, name) {
			q.fail(invalid("unknown parameter %.40q; this call takes %s", name, strings.Join(known, ", ")))
		} else if len(q.Values[name]) > 1 && name != "topics" {
			q.fail(invalid("%s is given more than once; give it once", name))
		}
	}
	return q
}

// postedQuery is parseQuery for a POST. It refuses a body, where an ack or a
// list of topics would be ignored, but not the empty object that some tools add.
func postedQuery(r *http.Request, known ...string) *query {
	const enoughBytes = 64
	q := parseQuery(r, known...)
	body, _ := io.ReadAll(io.LimitReader(r.Body, enoughBytes)) // what has come decides
	if text := strings.TrimSpace(string(body)); text != "" && text != "{}" && text != "null" {
		q.fail(invalid("this call takes no body; put %s in the URL's query", strings.Join(known, ", ")))
	}
	return q
}

func (q *query) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

func (q *query) integer(name string, absent, least, most int64) int64 {
	if q.Get(name) == "" {
		return absent
	}
	n, err := strconv.ParseInt(q.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		bounds := fmt.Sprint(least, " to ", most)
		if most == math.MaxInt64 {
			bounds = fmt.Sprint(least, " up")
		}
		q.fail(invalid("%s is %.40q; use a whole number from %s", name, q.Get(name), bounds))
	}
	return n
}

func (q *query) boolean(name string) bool {
	value, err := strconv.ParseBool(cmp.Or(q.Get(name), "false"))
	if err != nil {
		q.fail(invalid("%s is %.40q; use true or false", name, q.Get(name)))
	}
	return value
}

func (q *query) duration(name string) time.Duration {
	var d units.Duration
	if text := q.Get(name); text != "" {
		if err := d.UnmarshalText([]byte(text)); err != nil {
			q.fail(invalid("%s: %v", name, err))
		}
	}
	return time.Duration(d)
}

// limit and wait are upper bounds, so a larger one is met by lowering it.
func (q *query) limit() int {
	return int(min(q.integer("limit", consumer.DefaultLimit, 1, math.MaxInt64), consumer.MaxLimit))
}

func (q *query) wait() time.Duration { return min(q.duration("wait"), maxWait) }

func (q *query) start(name string) consumer.Start {
	start, err := consumer.ParseStart(q.Get(name))
	q.fail(err)
	return start
}

func (q *query) epoch() uint64 {
	epoch, err := strconv.ParseUint(cmp.Or(q.Get("epoch"), "0"), 10, 64)
	if err != nil {
		q.fail(invalid("epoch is %.40q; pass the %s of the last reply, or leave it out", q.Get("epoch"), wire.HeaderNextEpoch))
	}
	return epoch
}

// partition reads the number in the path.
func (q *query) partition(r *http.Request) int {
	n, err := strconv.ParseUint(r.PathValue("partition"), 10, 31)
	if err != nil {
		q.fail(invalid("the partition is %.40q; use its number, from 0", r.PathValue("partition")))
	}
	return int(n)
}

func (q *query) topics() []string {
	return strings.FieldsFunc(strings.Join(q.Values["topics"], ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// lists reports whether an Accept or Accept-Encoding header names an option
// itself, with a weight above zero. A wildcard does not count.
func lists(header []string, option string) bool {
	for item := range strings.SplitSeq(strings.Join(header, ","), ",") {
		if name, params, err := mime.ParseMediaType(item); err == nil && name == option {
			weight, err := strconv.ParseFloat(cmp.Or(params["q"], "1"), 64)
			return err == nil && weight > 0
		}
	}
	return false
}
