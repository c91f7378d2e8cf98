package sessions

import "hash/maphash"

// pool keeps each distinct text once, for as long as a visit holds it. Most
// visits have their pages and their source in common with many others.
type pool struct {
	texts   texts
	entries slab[pooled]
	// Texts are known by hash alone. The seed is secret, so among millions of
	// them a new one collides less than once in 10^12 times.
	seed   maphash.Seed
	byHash map[uint64]ref
}

type pooled struct {
	hash    uint64
	text    ref
	holders uint32
}

func newPool() pool { return pool{seed: maphash.MakeSeed(), byHash: map[uint64]ref{}} }

// set makes link hold a text, and lets go of the one it held. The zero ref is
// the empty text.
func (p *pool) set(link *ref, text []byte) {
	old := *link
	if *link = p.hold(text); old == 0 {
		return
	}
	entry := p.entries.at(old)
	if entry.holders--; entry.holders == 0 {
		delete(p.byHash, entry.hash)
		p.texts.set(&entry.text, nil)
		p.entries.release(old)
	}
}

func (p *pool) hold(text []byte) ref {
	if len(text) == 0 {
		return 0
	}
	hash := maphash.Bytes(p.seed, text)
	r := p.byHash[hash]
	if r == 0 {
		r = p.entries.alloc()
		p.byHash[hash], p.entries.at(r).hash = r, hash
		p.texts.set(&p.entries.at(r).text, text)
	}
	p.entries.at(r).holders++
	return r
}

func (p *pool) appendTo(dst []byte, r ref) []byte {
	if r == 0 {
		return dst
	}
	return p.texts.appendTo(dst, p.entries.at(r).text)
}
