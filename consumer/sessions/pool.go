package sessions

import "encoding/binary"

// pool keeps each distinct text once, for as long as a visit holds it. Most
// visits have their pages and their source in common with many others. A blob
// is the text and the number of its holders. The zero ref is the empty text.
type pool struct {
	index
	scratch []byte
}

// set makes link hold a text, and lets go of the one it held.
func (p *pool) set(link *ref, text []byte) {
	old := *link
	*link = p.hold(text)
	p.drop(old)
}

func (p *pool) hold(text []byte) ref {
	if len(text) == 0 {
		return 0
	}
	hash := p.hash(text)
	i := p.find(hash, text)
	r := p.slots[i].ref
	if r == 0 {
		p.scratch = binary.LittleEndian.AppendUint32(appendText(p.scratch[:0], text), 0)
		r = p.put(0, p.scratch)
		p.index.set(i, hash, r)
	}
	p.addHolders(r, 1)
	return r
}

func (p *pool) drop(r ref) {
	if r != 0 && p.addHolders(r, -1) == 0 {
		hash := p.hash(p.text(r))
		p.index.set(p.find(hash, p.text(r)), hash, 0)
		p.release(r)
	}
}

func (p *pool) addHolders(r ref, change int32) uint32 {
	_, rest := cutText(p.at(r))
	holders := binary.LittleEndian.Uint32(rest) + uint32(change)
	binary.LittleEndian.PutUint32(rest, holders)
	return holders
}

func (p *pool) text(r ref) []byte {
	if r == 0 {
		return nil
	}
	text, _ := cutText(p.at(r))
	return text
}
