package sessions

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
	"strings"

	"github.com/zeebo/xxh3"

	"footfall/consumer"
)

const pageview = "pageview"

// table holds the open visits, packed.
type table struct {
	// An owner is in the index of visits or in several. A visitor has several
	// visits open only when old events arrive together; those are in order of
	// time and do not overlap.
	visits  index
	several map[string][]ref
	pool    pool

	scan                     *scanner
	landingID, user, scratch []byte
	single                   [1]ref
}

func newTable() *table {
	return &table{visits: newIndex(), several: map[string][]ref{}, pool: pool{index: newIndex()}, scan: newScanner()}
}

func (t *table) len() int { return t.visits.count }

// exceeds reports whether the visits take more than so many bytes, or lie
// scattered over pages of twice as many.
func (t *table) exceeds(limit int) bool {
	return t.visits.liveBytes+t.pool.liveBytes > limit || t.visits.heldBytes+t.pool.heldBytes > 2*limit
}

// heads yields each visit as far as unpackHead reads it. It lasts until the next.
func (t *table) heads() iter.Seq2[ref, *visit] {
	return func(yield func(ref, *visit) bool) {
		var v visit
		for r, blob := range t.visits.all() {
			if v.unpackHead(blob); !yield(r, &v) {
				return
			}
		}
	}
}

func (t *table) addBatch(batch consumer.Batch, cut, timeoutMs int64) {
	const offsetBits = 44
	partition := xxh3.HashStringSeed(batch.Topic, uint64(batch.Partition)) << offsetBits
	for lines := batch.Lines; len(lines) > 0; {
		var hits []hit
		hits, lines = t.scan.next(lines)
		t.warm(hits, batch.Topic == pageview)
		for i := range hits {
			h := &hits[i]
			c := choice{timeMs: h.timeMs, place: partition | uint64(parseInt(h.offset)), grade: gradeAny}
			one := visit{
				owner: h.owner, startMs: h.timeMs, endMs: h.timeMs, heardMs: h.receivedMs,
				engagedMs: max(0, parseInt(h.engaged)), firstCut: cut, events: 1,
			}
			if batch.Topic == pageview || h.kind == pageview {
				one.pageviews, c.grade = 1, gradePageview
			} else if h.url != "" {
				c.grade = gradeURL
			}
			t.add(&one, h, c, timeoutMs)
		}
	}
}

// warm has the processor fetch the visits and pages of some hits together.
// Waiting for each in turn would be a third of all the work.
func (t *table) warm(hits []hit, arePageviews bool) {
	hashes := make([]uint32, len(hits), groupHits)
	for i := range hits {
		hashes[i] = t.visits.hash(hits[i].owner)
	}
	t.visits.warm(hashes)
	if arePageviews { // other events seldom change a visit's pages
		for i := range hits {
			hashes[i] = uint32(maphash.String(t.pool.seed, pageOf(hits[i].url)))
		}
		t.pool.warm(hashes)
	}
}

// add joins a visit of one event to the open visits that it lies near, if any.
func (t *table) add(v *visit, h *hit, c choice, timeoutMs int64) {
	hash := t.visits.hash(v.owner)
	slot := t.visits.find(hash, v.owner)
	refs := t.refs(slot, v.owner)
	first, end := 0, len(refs)
	var other visit
	if v.byVisitor() {
		first = sort.Search(end, func(i int) bool { other.unpackHead(t.visits.at(refs[i])); return other.endMs+timeoutMs >= c.timeMs })
		end = sort.Search(end, func(i int) bool { other.unpackHead(t.visits.at(refs[i])); return other.startMs-timeoutMs > c.timeMs })
	}
	for _, r := range refs[first:end] { // more than one if the event bridges a gap
		other.unpack(t.visits.at(r))
		v.merge(&other)
		t.dropTexts(&other)
	}
	t.offer(v, h, c)
	t.scratch = v.pack(t.scratch[:0])
	var old ref
	for _, r := range refs[first:end] {
		if old != 0 {
			t.visits.release(old)
		}
		old = r
	}
	t.setRefs(slot, hash, v.owner, slices.Replace(refs, first, end, t.visits.put(old, t.scratch)))
}

// offer takes what a visit keeps of an event, where it beats those before.
func (t *table) offer(v *visit, h *hit, c choice) {
	if c.beats(&v.landing, false) {
		id := h.visitor
		if v.byVisitor() {
			if id = ""; c.grade == gradePageview {
				id = h.pageview
			}
		}
		t.landingID = packID(t.landingID[:0], id)
		v.landing, v.landingID = c, t.landingID
		t.setLink(&v.landingURL, h.url)
		t.scratch = t.scratch[:0]
		for _, text := range [...]string{h.site, h.source, h.medium, h.campaign, h.channel, h.country, h.device} {
			t.scratch = append(append(t.scratch, text...), '\n')
		}
		t.pool.set(&v.traits, t.scratch)
	}
	if h.url != "" && c.beats(&v.exit, true) {
		v.exit = c
		t.setLink(&v.exitURL, h.url)
	}
	if c.grade = gradeAny; h.user != "" && c.beats(&v.identity, false) {
		t.user = packID(t.user[:0], h.user)
		v.identity, v.user = c, t.user
	}
}

func (t *table) setLink(l *link, url string) {
	t.scratch = append(t.scratch[:0], url...)
	page := len(pageOf(url))
	t.pool.set(&l.page, t.scratch[:page])
	t.pool.set(&l.query, t.scratch[page:])
}

func pageOf(url string) string {
	page, _, _ := strings.Cut(url, "?")
	return page
}

func (t *table) dropTexts(v *visit) {
	for _, r := range v.pooled() {
		t.pool.drop(*r)
	}
}

// refs returns the visits of an owner, given its slot. They last until the next call.
func (t *table) refs(slot int, owner []byte) []ref {
	if t.single[0] = t.visits.slots[slot].ref; t.single[0] != 0 {
		return t.single[:]
	} else if refs := t.several[string(owner)]; refs != nil {
		return refs
	}
	return t.single[:0]
}

func (t *table) setRefs(slot int, hash uint32, owner []byte, refs []ref) {
	var single ref
	if len(refs) == 1 {
		single = refs[0]
	}
	if len(refs) > 1 {
		t.several[string(owner)] = refs
	} else if t.visits.slots[slot].ref == 0 {
		delete(t.several, string(owner))
	}
	t.visits.set(slot, hash, single)
}

// due returns the visits that a cut closes.
func (t *table) due(c *cut) (refs []ref) {
	overdue := make(map[key]bool, len(c.Overdue))
	for _, k := range c.Overdue {
		overdue[k] = true
	}
	for r, v := range t.heads() {
		if v.heardMs < c.IdleBeforeMs || len(overdue) > 0 && overdue[v.key()] {
			refs = append(refs, r)
		}
	}
	return refs
}

// sort puts visits in the order of writing, and so one visitor's in order of time.
func (t *table) sort(refs []ref) {
	type rank struct {
		startMs int64
		key     uint64
		ref     ref
	}
	var v visit
	ranks := make([]rank, len(refs))
	for i, r := range refs {
		v.unpackHead(t.visits.at(r))
		ranks[i] = rank{v.startMs, v.key()[0], r}
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(cmp.Compare(a.startMs, b.startMs), cmp.Compare(a.key, b.key)) })
	for i := range ranks {
		refs[i] = ranks[i].ref
	}
}

func (t *table) remove(refs []ref) {
	thinned, gone := map[string]bool{}, map[ref]bool{}
	var v visit
	for _, r := range refs {
		v.unpack(t.visits.at(r))
		hash := t.visits.hash(v.owner)
		if slot := t.visits.find(hash, v.owner); t.visits.slots[slot].ref == r {
			t.visits.set(slot, hash, 0)
		} else {
			thinned[string(v.owner)], gone[r] = true, true
		}
		t.dropTexts(&v)
		t.visits.release(r)
	}
	for name := range thinned {
		owner := []byte(name)
		hash := t.visits.hash(owner)
		t.setRefs(t.visits.find(hash, owner), hash, owner, slices.DeleteFunc(t.several[name], func(r ref) bool { return gone[r] }))
	}
	if len(t.several) == 0 {
		t.several = map[string][]ref{} // an emptied map keeps its size
	}
}

// oldestCut returns the first cut that an open visit has an event in, else none.
func (t *table) oldestCut(none int64) int64 {
	for _, v := range t.heads() {
		none = min(none, v.firstCut)
	}
	return none
}

// openSince returns the keys of up to limit visits that began in or before a cut.
func (t *table) openSince(cut int64, limit int) (keys []key) {
	for _, v := range t.heads() {
		if v.firstCut <= cut && len(keys) < limit {
			keys = append(keys, v.key())
		}
	}
	return keys
}

// idlestEighth returns a time of receipt before which about an eighth of the
// visits, and at least one, were last heard of. The table must not be empty.
func (t *table) idlestEighth() int64 {
	const samples = 50_000
	var heard []int64
	every, i := 1+t.len()/samples, 0
	for _, v := range t.heads() {
		if i++; i%every == 0 {
			heard = append(heard, v.heardMs)
		}
	}
	slices.Sort(heard)
	return heard[len(heard)/8] + 1
}
