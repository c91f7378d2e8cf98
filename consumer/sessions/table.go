package sessions

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"footfall/consumer"
)

const pageview = "pageview"

// table holds the open visits.
type table struct {
	visits slab[visit]
	ids    texts // what no two visits share
	pool   pool
	// A key is in one of the two. A visitor has several visits open only when
	// old events arrive together; those are in order of time and do not overlap.
	single  map[key]ref
	several map[key][]ref
	scratch []byte
}

func newTable() *table {
	return &table{pool: newPool(), single: map[key]ref{}, several: map[key][]ref{}}
}

func (t *table) len() int { return t.visits.live }

// cells is how much text the visits hold.
func (t *table) cells() int { return t.ids.cells.live + t.pool.texts.cells.live }

func (t *table) all() iter.Seq2[ref, *visit] {
	return func(yield func(ref, *visit) bool) {
		for r, v := range t.visits.all() {
			if v.events > 0 && !yield(r, v) {
				return
			}
		}
	}
}

func (t *table) addBatch(batch consumer.Batch, cut, timeoutMs int64) {
	const offsetBits = 44
	partition := xxh3.HashStringSeed(batch.Topic, uint64(batch.Partition)) << offsetBits
	var h hit
	for line := range batch.All() {
		h.scan(line)
		isPageview := batch.Topic == pageview || string(h.kind) == pageview
		t.add(&h, partition|uint64(h.offset), isPageview, cut, timeoutMs)
	}
}

func (t *table) add(h *hit, place uint64, isPageview bool, cut, timeoutMs int64) {
	timeMs := cmp.Or(h.timeMs, h.receivedMs)
	one := visit{startMs: timeMs, endMs: timeMs, heardMs: h.receivedMs, engagedMs: max(0, h.engagedMs), firstCut: cut, events: 1}
	switch {
	case string(h.device) == "bot":
		return
	case len(h.session) > 0:
		one.key = hashKey('s', h.session)
	case len(h.visitor) > 0:
		one.key, one.byVisitor = hashKey('v', h.visitor), true
	case len(h.user) > 0:
		one.key, one.byVisitor = hashKey('u', h.user), true
	default:
		return // nobody's event
	}
	c := choice{timeMs: timeMs, place: place, grade: gradeAny}
	if isPageview {
		one.pageviews, c.grade = 1, gradePageview
	} else if len(h.url) > 0 {
		c.grade = gradeURL
	}
	v := t.join(&one, timeoutMs)
	if c.beats(&v.landing, false) {
		t.choose(&v.landing, c, h.url)
		name := h.session
		if len(name) == 0 && len(h.visitor) > 0 && isPageview {
			name = h.pageview
		}
		t.scratch = pack(t.scratch[:0], name, h.visitor)
		t.ids.set(&v.ids, t.scratch)
		t.scratch = pack(t.scratch[:0], h.site, h.source, h.medium, h.campaign, h.channel, h.country, h.device)
		t.pool.set(&v.traits, t.scratch)
	}
	if len(h.url) > 0 && c.beats(&v.exit, true) {
		t.choose(&v.exit, c, h.url)
	}
	if c.grade = gradeAny; len(h.user) > 0 && c.beats(&v.identity, false) {
		t.choose(&v.identity, c, h.user)
	}
}

func (t *table) choose(old *choice, c choice, text []byte) {
	c.text = old.text
	t.pool.set(&c.text, text)
	*old = c
}

// join counts a visit of one event into the open visit that it belongs to, or
// opens it.
func (t *table) join(one *visit, timeoutMs int64) *visit {
	near := func(r ref) bool {
		v := t.visits.at(r)
		return !one.byVisitor || v.startMs-timeoutMs <= one.startMs && one.startMs <= v.endMs+timeoutMs
	}
	r := t.single[one.key]
	if r != 0 && near(r) {
		v := t.visits.at(r)
		v.count(one)
		return v
	}
	refs := t.refs(one.key)
	first := sort.Search(len(refs), func(i int) bool { return t.visits.at(refs[i]).endMs+timeoutMs >= one.startMs })
	if first == len(refs) || !near(refs[first]) {
		r = t.visits.alloc()
		*t.visits.at(r) = *one
		if len(refs) == 0 {
			t.single[one.key] = r
		} else {
			t.index(one.key, slices.Insert(refs, first, r))
		}
		return t.visits.at(r)
	}
	v := t.visits.at(refs[first])
	v.count(one)
	end := first + 1
	for ; end < len(refs) && near(refs[end]); end++ { // the event bridges a gap
		t.merge(v, refs[end])
	}
	t.index(one.key, slices.Delete(refs, first+1, end))
	return v
}

func (t *table) refs(k key) []ref {
	if r := t.single[k]; r != 0 {
		return []ref{r}
	}
	return t.several[k]
}

func (t *table) index(k key, refs []ref) {
	delete(t.single, k)
	delete(t.several, k)
	if len(refs) == 1 {
		t.single[k] = refs[0]
	} else if len(refs) > 1 {
		t.several[k] = refs
	}
}

func (t *table) merge(v *visit, r ref) {
	other := t.visits.at(r)
	v.count(other)
	keepBest := func(a, b *choice, latest bool) {
		if b.beats(a, latest) {
			*a, *b = *b, *a
		}
	}
	if other.landing.beats(&v.landing, false) {
		v.ids, other.ids, v.traits, other.traits = other.ids, v.ids, other.traits, v.traits
	}
	keepBest(&v.landing, &other.landing, false)
	keepBest(&v.exit, &other.exit, true)
	keepBest(&v.identity, &other.identity, false)
	t.release(r)
}

func (t *table) release(r ref) {
	v := t.visits.at(r)
	t.ids.set(&v.ids, nil)
	for _, text := range v.pooled() {
		t.pool.set(text, nil)
	}
	t.visits.release(r)
}

// due returns the visits that a cut closes.
func (t *table) due(c *cut) (refs []ref) {
	overdue := make(map[key]bool, len(c.Overdue))
	for _, k := range c.Overdue {
		overdue[k] = true
	}
	for r, v := range t.all() {
		if v.heardMs < c.IdleBeforeMs || overdue[v.key] {
			refs = append(refs, r)
		}
	}
	return refs
}

func (t *table) remove(refs []ref) {
	thinned := map[key]bool{}
	for _, r := range refs {
		if k := t.visits.at(r).key; t.single[k] == r {
			delete(t.single, k)
		} else {
			thinned[k] = true
		}
		t.release(r)
	}
	for k := range thinned {
		t.index(k, slices.DeleteFunc(t.several[k], func(r ref) bool { return t.visits.at(r).events == 0 }))
	}
}

// oldestCut returns the first cut that an open visit has an event in, else none.
func (t *table) oldestCut(none int64) int64 {
	for _, v := range t.all() {
		none = min(none, v.firstCut)
	}
	return none
}

// openSince returns the keys of up to limit visits that began in or before a cut.
func (t *table) openSince(cut int64, limit int) (keys []key) {
	for _, v := range t.all() {
		if v.firstCut <= cut && len(keys) < limit {
			keys = append(keys, v.key)
		}
	}
	return keys
}

// idlestEighth returns a time of receipt before which an eighth of the visits,
// and at least one, were last heard of. The table must not be empty.
func (t *table) idlestEighth() int64 {
	heard := make([]int64, 0, t.len())
	for _, v := range t.all() {
		heard = append(heard, v.heardMs)
	}
	slices.Sort(heard)
	return heard[len(heard)/8] + 1
}

// compacted returns t, or after a peak a copy that gives its memory back.
func (t *table) compacted() *table {
	if int(t.visits.used) < 4*t.len()+pageItems {
		return t
	}
	small := newTable()
	move := func(r ref) ref {
		moved := small.visits.alloc()
		v := small.visits.at(moved)
		*v = *t.visits.at(r)
		t.scratch, v.ids = t.ids.appendTo(t.scratch[:0], v.ids), 0
		small.ids.set(&v.ids, t.scratch)
		for _, text := range v.pooled() {
			t.scratch = t.pool.appendTo(t.scratch[:0], *text)
			*text = small.pool.hold(t.scratch)
		}
		return moved
	}
	for k, r := range t.single {
		small.single[k] = move(r)
	}
	for k, refs := range t.several {
		for _, r := range refs {
			small.several[k] = append(small.several[k], move(r))
		}
	}
	return small
}
