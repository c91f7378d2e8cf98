package traffic

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

// step is an event of a page view, in the order in which they happen.
type step int

const (
	pageview step = iota
	search
	addToCart
	purchase
	engagement
)

func (s step) String() string {
	return [...]string{"pageview", "search", "add_to_cart", "purchase", "engagement"}[s]
}

// visit is one visitor on one page.
type visit struct {
	// fields is the JSON that all events of the page share. The part before
	// visitorEnd lasts for the whole visit.
	fields     []byte
	visitorEnd int
	urlEnd     int

	item      product
	step      step // the next event
	pagesLeft int
	pageAt    float64
	stay      float64
}

const urlKey = `,"url":"`

func (g *Generator) begin(v *visit, at float64) {
	who := g.agents.pick(g.random)
	b := g.appendUUID(append(v.fields[:0], `,"visitor_id":"`...))
	b = g.appendUUID(append(b, `","session_id":"`...))
	b = append(append(b, `","language":"`...), g.oneOf("fa-IR", "fa-IR", "en-US", "en-GB", "de-DE", "tr-TR")...)
	b = append(append(b, `","screen":"`...), g.oneOf(who.screens...)...)
	b = append(append(b, `","user_agent":"`...), who.header...)
	b = append(append(b, `","ip":"`...), g.oneOf("2", "5", "31", "46", "78", "85", "91", "151")...)
	for range 3 {
		b = g.appendBelow(append(b, '.'), 256)
	}
	if g.random.Float64() < 0.3 {
		b = g.appendBelow(append(b, `","user_id":"`...), 1e8)
	}
	b = append(b, '"')
	v.fields, v.visitorEnd = b, len(b)
	v.pagesLeft = 1 + int(g.random.ExpFloat64()*4)

	from := g.sources.pick(g.random)
	var referrer, query [128]byte
	g.openPage(v, at, g.expand(referrer[:0], from.referrer), g.expand(query[:0], from.query))
}

// expand replaces # with a campaign's number and @ with an ad click id.
func (g *Generator) expand(dst []byte, pattern string) []byte {
	for _, c := range []byte(pattern) {
		switch c {
		case '#':
			dst = g.appendBelow(dst, 40)
		case '@':
			var word [4]byte
			for range 5 {
				binary.BigEndian.PutUint32(word[:], g.random.Uint32())
				dst = hex.AppendEncode(dst, word[:])
			}
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func (g *Generator) openPage(v *visit, at float64, referrer, query []byte) {
	v.item = g.catalog.pick(g.random)
	v.step, v.pageAt = pageview, at
	v.stay = min(math.Exp(3+g.random.NormFloat64()), 600)
	v.pagesLeft--

	b := v.fields[:v.visitorEnd]
	b = append(b, urlKey+"https://shop.example/product/"...)
	b = append(g.catalog.appendPath(b, v.item), query...)
	v.urlEnd = len(b)
	b = g.catalog.appendName(append(b, `","title":"`...), v.item)
	v.fields = append(append(append(b, ` | Shop","referrer":"`...), referrer...), '"')
}

// advance moves on to the visit's next event and returns its time.
func (g *Generator) advance(v *visit) (at float64, more bool) {
	switch {
	case v.step == engagement && v.pagesLeft == 0:
		return 0, false
	case v.step == engagement:
		var buffer [256]byte
		referrer := append(buffer[:0], v.fields[v.visitorEnd+len(urlKey):v.urlEnd]...)
		g.openPage(v, v.pageAt+v.stay, referrer, nil)
	case v.step == pageview && g.random.Float64() < 0.25:
		v.step = search
	case v.step < addToCart && g.random.Float64() < 0.3:
		v.step = addToCart
	case v.step == addToCart && g.random.Float64() < 0.25:
		v.step = purchase
	default:
		v.step = engagement
	}
	return v.pageAt + v.stay*min(0.3*float64(v.step), 1), true
}

// appendDetail appends the fields that are particular to the event's type.
func (g *Generator) appendDetail(b []byte, v *visit) []byte {
	switch v.step {
	case pageview:
	case search:
		b = append(append(b, `,"props":{"query":"`...), g.oneOf(g.catalog.words...)...)
		b = append(append(b, ' '), g.oneOf(g.catalog.words...)...)
		b = append(g.appendBelow(append(b, `","results":`...), 900), '}')
	case addToCart:
		b = g.catalog.appendFields(append(b, `,"props":{`...), v.item)
		b = append(append(b, `,"quantity":`...), g.oneOf("1}", "1}", "1}", "2}", "3}")...)
	case purchase:
		b = g.appendBelow(append(b, `,"props":{"order_id":`...), 1e9)
		b = g.catalog.appendFields(append(b, `,"currency":"EUR","items":[{`...), v.item)
		b = append(b, "}]}"...)
	case engagement:
		b = strconv.AppendInt(append(b, `,"engaged_ms":`...), int64(v.stay*800), 10)
	}
	return b
}
