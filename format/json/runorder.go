package json

import (
	"cmp"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
)

// keyOrder is the order in which a topic's messages have their keys. Any message may lack some.
// A wrong one costs only time: the runs that do not fit it fail.
type keyOrder struct{ members []member }

// member is a key, and the bytes from its comma to its value.
type member struct {
	key    *key
	lead   []byte
	fields *keyOrder // of a struct
}

// Each key of the order is looked for in each message. So it starts afresh
// when it has this many times the keys of a message, unless they are few.
const maxSparseness = 4

// learn takes in the keys of the object that o has last read.
func (k *keyOrder) learn(o *object) {
	next, count := 0, 0
	for key := &o.start; key != o.last; count++ {
		key = key.next
		if len(key.lead.text) == 0 {
			return // it is not remembered
		}
		next = k.place(key, next) + 1
	}
	if len(k.members) > maxSparseness*max(count, 4) {
		k.members = k.members[:0]
	}
}

// place puts a key at from or after it, and returns where. Two spellings of a
// column's name take one place, as the column can be filled only once.
func (k *keyOrder) place(key *key, from int) int {
	same := func(m member) bool { return m.key == key || key.field != nil && m.key.field == key.field }
	at := from + slices.IndexFunc(k.members[from:], same)
	if at < from {
		at = slices.IndexFunc(k.members[:from], same)
	}
	if at < from {
		if at >= 0 {
			k.members = slices.Delete(k.members, at, at+1)
			from--
		}
		k.members = slices.Insert(k.members, from, member{})
		at = from
	}
	m := &k.members[at]
	m.key = key
	if n := key.field; n != nil && n.kind == catalog.Struct {
		m.fields = cmp.Or(m.fields, new(keyOrder))
		m.fields.learn(n.object)
	}
	m.lead = append(append(m.lead[:0], ','), key.lead.text...)
	m.lead = slices.Grow(m.lead, 16) // it is loaded two words at a time
	return at
}
