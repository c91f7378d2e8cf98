package message

import (
	"slices"

	"footfall/event/jsonscan"
)

// Member is a member of a JSON object.
type Member struct {
	Name    string
	Value   string // JSON on one line
	escaped bool   // Value is a string with escapes
}

// Append appends m unless the list is already longer than any that an event
// within the size limit can have.
func Append(list []Member, m Member) []Member {
	if len(list) > MaxEventBytes/len(`"":0,`) {
		return list
	}
	return append(list, m)
}

// Plain returns a member's string, or its number's digits. Null is empty, and
// any other value is not ok.
func (b *Batch) Plain(m Member) (text string, ok bool) {
	switch first := m.Value[0]; {
	case m.escaped:
		return b.Keep(jsonscan.AppendUnescaped(b.Made, m.Value[1:len(m.Value)-1])), true
	case first == '"':
		return m.Value[1 : len(m.Value)-1], true
	case first == '-' || first-'0' <= 9:
		return m.Value, true
	default:
		return "", first == 'n'
	}
}

// Object returns members as a JSON object, or nothing if there are none.
func (b *Batch) Object(members []Member) string {
	if len(members) == 0 {
		return ""
	}
	made, separator := b.Made, byte('{')
	for i := range members {
		made = jsonscan.AppendString(append(made, separator), members[i].Name)
		made, separator = append(append(made, ':'), members[i].Value...), ','
	}
	return b.Keep(append(made, '}'))
}

// Nest appends an object of members to a list, unless it would be empty.
func (b *Batch) Nest(list []Member, name string, members []Member) []Member {
	if len(members) == 0 {
		return list
	}
	return append(list, Member{Name: name, Value: b.Object(members)})
}

// Merge appends more to an event's own data. A member that says the same as one
// of those is left out. One that only has the same name gains an underscore in
// front, so that neither value hides the other.
func (b *Batch) Merge(own, more []Member) []Member {
	taken := newIndex(own)
	for _, m := range more {
		value := taken.value(m.Name)
		if value == m.Value {
			continue
		}
		if value != "" {
			m.Name = b.Join("_", m.Name)
		}
		own = append(own, m)
	}
	return own
}

// Override drops those of the first n members whose name comes again after them.
func Override(members []Member, n int) []Member {
	later := newIndex(members[n:])
	kept := slices.DeleteFunc(members[:n], func(m Member) bool { return later.value(m.Name) != "" })
	return append(kept, members[n:]...)
}

// index finds members by name. A few are searched, which allocates nothing; many
// are mapped, or merging would take quadratic time.
type index struct {
	few  []Member
	many map[string]string
}

func newIndex(members []Member) index {
	if len(members) <= 32 {
		return index{few: members}
	}
	many := make(map[string]string, len(members))
	for _, m := range members {
		many[m.Name] = m.Value
	}
	return index{many: many}
}

func (x index) value(name string) string {
	for i := range x.few {
		if x.few[i].Name == name {
			return x.few[i].Value
		}
	}
	return x.many[name]
}
