package json

import (
	"bytes"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hivepipe/hivepipe/format/internal/decoding"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/drift"
)

const wantKey = "a key in double quotes"

// A key is remembered if it is short and there is room, so that a stream of
// ever new keys takes no more memory.
const (
	maxKeyLength = 256
	spareKeys    = 512
)

// key is one spelling of a key that an object has had.
type key struct {
	lead pattern // the bytes from the comma to the value, blanks and all, as last seen

	next    *key              // what came after it last time
	field   *node             // nil if it names none
	unknown *decoding.Counter // if it names none, and is counted
	fit     fit

	name  string
	hash  uint64
	value pattern // in an envelope, the last that was passed over
}

// fit is how well a key matches the name of its field.
type fit uint8

const (
	respelled fit = iota // as drift.ColumnName does
	folded               // in another case
	exact
)

// pattern is some bytes that are likely to come again. The first 16 are also
// in words, under masks.
type pattern struct {
	words, masks [2]uint64
	text         []byte
}

// nowhere is a pattern that never matches.
var nowhere = pattern{words: [2]uint64{1}}

func (p *pattern) set(buf []byte, start, end int) {
	p.text = append(p.text[:0], buf[start:end]...)
	p.setWords(buf, start, end-start)
}

// setWords takes the first 16 of the n bytes at start.
func (p *pattern) setWords(buf []byte, start, n int) {
	p.masks = [2]uint64{lowBytes(n), lowBytes(max(n-8, 0))}
	p.words = [2]uint64{load(buf, start) & p.masks[0], load(buf, start+8) & p.masks[1]}
}

// startsAt compares the first 16 bytes with those at i.
func (p *pattern) startsAt(buf []byte, i int) bool {
	words := buf[i : i+16 : i+16]
	return load(words, 0)&p.masks[0] == p.words[0] && load(words, 8)&p.masks[1] == p.words[1]
}

// goesOnAt compares the rest.
func (p *pattern) goesOnAt(buf []byte, i int) bool {
	return len(p.text) <= 16 || bytes.HasPrefix(buf[i:], p.text)
}

// object matches the keys of a JSON object to columns or struct fields.
//
// A producer writes its keys in much the same order every time, so the key
// that came next last time is tried first, in two word compares.
type object struct {
	fields   []*node
	names    []string
	required bool // FailOnMissingField
	last     *key // of the last object; the keys from start lead to it

	counts bool            // whether other keys are unknown fields
	b      *column.Builder // of the struct; nil for the row
	schema *connectSchema  // of the message under way, if it has one

	start    key // stands before the first key
	stranger key // stands for any key that is not remembered, and never matches
	table    []*key
	count    int
	folded   map[string]*node
}

// newObject takes an empty name for a field that no key matches.
func newObject(names []string, fields []*node) *object {
	o := &object{fields: fields, names: names, table: make([]*key, 16), folded: make(map[string]*node, len(names))}
	o.stranger = key{lead: nowhere, value: nowhere, next: &o.stranger}
	o.start.next, o.last = &o.stranger, &o.start
	for i, name := range names {
		if name == "" {
			continue
		}
		if folded := strings.ToLower(name); o.folded[folded] == nil {
			o.folded[folded] = fields[i]
		}
		k := o.remember(name, hashKey([]byte(name+"padding."), len(name)))
		k.field, k.fit = fields[i], exact
	}
	return o
}

// hashKey hashes text[:n], where text goes on for at least another word.
func hashKey(text []byte, n int) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash, i := uint64(n), 0
	for ; i+8 < n; i += 8 {
		hash = bits.RotateLeft64((hash^load(text, i))*odd, 29)
	}
	hash = (hash ^ load(text, i)&lowBytes(n-i)) * odd
	return (hash ^ hash>>32) * odd >> 32
}

// lowBytes returns a mask of the first n bytes of a word, for any n from 0 up.
func lowBytes(n int) uint64 { return 1<<uint(8*n) - 1 }

func (o *object) remember(name string, hash uint64) *key {
	if o.count++; 4*o.count > len(o.table) {
		old := o.table
		o.table = make([]*key, 2*len(old))
		for _, k := range old {
			if k != nil {
				o.insert(k)
			}
		}
	}
	k := &key{lead: nowhere, value: nowhere, next: &o.stranger, name: name, hash: hash}
	o.insert(k)
	return k
}

func (o *object) insert(k *key) {
	at, mask := k.hash, uint64(len(o.table)-1)
	for o.table[at&mask] != nil {
		at++
	}
	o.table[at&mask] = k
}

// lookUp reads a key that was not the one predicted. It returns the key and
// the start of its value, or nil after a syntax error.
func (d *decoder) lookUp(o *object, start int) (*key, int) {
	buf, i := d.buf, d.blanks(start)
	if buf[i] != '"' {
		return nil, d.fail(i, wantKey)
	}
	end := plainEnd(buf, i+1)
	name := buf[i+1 : end]
	if end++; buf[end-1] != '"' {
		if name, end = d.text(i); !utf8.Valid(name) {
			return nil, d.fail(i, "a key in UTF-8")
		}
		d.scratch = append(append(d.scratch[:0], name...), "padding."...)
		name = d.scratch[:len(name)]
	}
	if end = d.colon(end); end == d.end {
		return nil, d.fail(end, "a value")
	}

	hash, mask := hashKey(name[:cap(name)], len(name)), uint64(len(o.table)-1)
	k := o.table[hash&mask]
	for at := hash + 1; k != nil && (k.hash != hash || k.name != string(name)); at++ {
		k = o.table[at&mask]
	}
	if k == nil {
		if k = d.newKey(o, name, hash); k == &o.stranger {
			return k, end
		}
	}
	if n := end - start; n != len(k.lead.text) && n <= 2*maxKeyLength {
		k.lead.set(buf, start, end)
	}
	return k, end
}

func (d *decoder) newKey(o *object, name []byte, hash uint64) *key {
	k := &o.stranger
	if len(name) <= maxKeyLength && o.count < 3*len(o.fields)+spareKeys {
		k = o.remember(string(name), hash)
	} else if d.Inspects {
		d.stranger = append(d.stranger[:0], name...)
	}

	d.folded = d.folded[:0]
	plain := len(name) > 0 && len(name) <= drift.MaxName
	for rest := name; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		d.folded, rest = utf8.AppendRune(d.folded, unicode.ToLower(r)), rest[size:]
		plain = plain && drift.InName(r)
	}
	k.field, k.fit, k.unknown = o.folded[string(d.folded)], folded, nil
	if k.field == nil && o.counts && (!plain || drift.Reserved(string(d.folded))) {
		k.field, k.fit = o.folded[drift.ColumnName(string(name))], respelled
	}
	if k.field == nil && o.counts {
		k.unknown = d.Counter(o.b, name)
	}
	return k
}
