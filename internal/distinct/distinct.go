// Package distinct numbers the distinct strings of a column, for the
// dictionaries of file formats.
//
// A plain hash table spends its time on cache misses that wait for each other
// and on branches that cannot be predicted. So a block of values goes through
// in passes: hash all, fetch every first candidate, compare all. None of those
// branches on what it finds, so the misses overlap. Only the values that are
// new, or that collide, are then probed one by one.
package distinct

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"unsafe"
)

// Block is the most values that one call of [Set.Index] takes.
const Block = 256

// Memory is where a [Set] gets its buffers.
type Memory interface {
	// Grow returns b, moved if need be, with room for n more bytes.
	Grow(b []byte, n int) []byte
	// Free takes back what Grow returned, or nil.
	Free(b []byte)
}

// Span is where a value lies in a buffer.
type Span struct{ From, To uint32 }

// Set numbers values in order of appearance. The zero value is empty.
type Set struct {
	// Prefixed puts before each of Values its length, in four little-endian bytes.
	Prefixed bool
	// Values holds each distinct value once, end to end, with room for a word after them.
	Values []byte

	keys  []key    // the first matches nothing, so a free slot needs no test
	store []byte   // the whole buffer of keys, whose size a key's may not divide
	table []uint32 // places in keys, by open addressing
	limit int      // the number of keys at which table grows
}

// key identifies a value of up to inline bytes. Of a longer one it is a hash.
type key struct {
	a, b         uint64
	length, from uint32
}

const inline = 16

// Hashes are seeded so that no input can be made to collide. The numbers do not depend on them.
var (
	seed  = maphash.MakeSeed()
	salts = [2]uint64{maphash.String(seed, "0"), maphash.String(seed, "1")}
)

func (k *key) hash() uint32 {
	high, low := bits.Mul64(k.a^salts[0], k.b^salts[1])
	return uint32((high ^ low + uint64(k.length)) * 0x9e3779b97f4a7c15 >> 32)
}

func (k *key) differs(other *key) uint64 {
	return k.a ^ other.a | (k.b ^ other.b) | uint64(k.length^other.length)
}

func (k *key) in(b []byte) []byte { return b[k.from : k.from+k.length] }

// masks keep the first n bytes of two words.
var masks = func() (m [inline + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()

// Len returns the number of distinct values.
func (s *Set) Len() int { return max(0, len(s.keys)-1) }

// At returns the value that has a number.
func (s *Set) At(number int) []byte { return s.keys[number+1].in(s.Values) }

// Index puts in out the number of each value of src, adding those that are new.
func (s *Set) Index(mem Memory, src []byte, values []Span, out []uint32) {
	if s.table == nil {
		s.add(mem, key{length: math.MaxUint32})
		s.rebuild(mem)
	}
	var (
		block  [Block]key
		missed [Block]uint8
	)
	keys, out := block[:len(values)], out[:len(values)]
	long := fill(keys, src, values)
	if long {
		for i := range keys {
			if k := &keys[i]; k.length > inline {
				k.a, k.b = maphash.Bytes(seed, k.in(src)), 0
			}
		}
	}
	s.propose(keys, out)
	for _, i := range missed[:s.confirm(keys, out, &missed)] {
		out[i] = s.find(mem, &keys[i], src)
		keys[i].length = 0 // it needs no second look
	}
	for i := 0; long && i < len(keys); i++ {
		if k := &keys[i]; k.length > inline && string(k.in(src)) != string(s.At(int(out[i]))) {
			out[i] = s.find(mem, k, src)
		}
	}
}

// fill makes the keys of the values that are inline, and reports whether there are others.
func fill(keys []key, src []byte, values []Span) (long bool) {
	var longest uint32
	keys = keys[:len(values)]
	for i, v := range values {
		var padded [inline]byte
		head := &padded
		if rest := src[v.From:]; len(rest) >= inline {
			head = (*[inline]byte)(rest)
		} else {
			for j, c := range rest {
				padded[j%inline] = c
			}
		}
		k, length := &keys[i], v.To-v.From
		mask := &masks[min(length, inline)]
		k.a, k.b = binary.LittleEndian.Uint64(head[:])&mask[0], binary.LittleEndian.Uint64(head[8:])&mask[1]
		k.length, k.from, longest = length, v.From, max(longest, length)
	}
	return longest > inline
}

// propose fetches what is in the first slot of each key.
func (s *Set) propose(keys []key, out []uint32) {
	table, mask := s.table, uint32(len(s.table)-1)
	out = out[:len(keys)]
	for i := range keys {
		out[i] = table[keys[i].hash()&mask]
	}
}

// confirm turns what was proposed into numbers, and lists those that are wrong.
func (s *Set) confirm(keys []key, out []uint32, missed *[Block]uint8) (n int) {
	known := s.keys
	out = out[:len(keys)]
	for i := range keys {
		difference := keys[i].differs(&known[out[i]])
		out[i]--
		missed[uint8(n)] = uint8(i)
		n += int((difference | -difference) >> 63)
	}
	return n
}

// find returns the number of a value of src, which it adds if need be.
func (s *Set) find(mem Memory, k *key, src []byte) uint32 {
	mask := uint32(len(s.table) - 1)
	slot := k.hash() & mask
	for ; s.table[slot] != 0; slot = (slot + 1) & mask {
		known := &s.keys[s.table[slot]]
		if k.differs(known) == 0 && (k.length <= inline || string(k.in(src)) == string(known.in(s.Values))) {
			return s.table[slot] - 1
		}
	}
	if room := int(k.length) + 4 + 8; room > cap(s.Values)-len(s.Values) {
		s.Values = mem.Grow(s.Values, room)
	}
	if s.Prefixed {
		s.Values = binary.LittleEndian.AppendUint32(s.Values, k.length)
	}
	number := uint32(s.Len())
	s.table[slot] = number + 1
	s.add(mem, key{k.a, k.b, k.length, uint32(len(s.Values))})
	if s.Values = append(s.Values, k.in(src)...); len(s.keys) > s.limit {
		s.rebuild(mem)
	}
	return number
}

func (s *Set) add(mem Memory, k key) {
	if len(s.keys) == cap(s.keys) {
		s.store = mem.Grow(s.store[:len(cast[byte](s.keys))], int(unsafe.Sizeof(k)))
		s.keys = cast[key](s.store)
	}
	s.keys = append(s.keys, k)
}

// rebuild makes a larger table. A small one is kept sparse, to spare
// collisions, and a large one denser, to stay in the cache. Common values tend
// to come early, and so they get the first slots again.
func (s *Set) rebuild(mem Memory) {
	size := max(256, 4*len(s.table))
	if s.limit = size / 8; size > 16<<10 {
		size /= 2
		s.limit = size / 3
	}
	mem.Free(cast[byte](s.table))
	table, mask := cast[uint32](mem.Grow(nil, 4*size))[:size], uint32(size-1)
	clear(table)
	for i := 1; i < len(s.keys); i++ {
		slot := s.keys[i].hash() & mask
		for table[slot] != 0 {
			slot = (slot + 1) & mask
		}
		table[slot] = uint32(i)
	}
	s.table = table
}

// Free gives back the set's memory, and empties it.
func (s *Set) Free(mem Memory) {
	mem.Free(s.Values)
	mem.Free(s.store)
	mem.Free(cast[byte](s.table))
	*s = Set{Prefixed: s.Prefixed}
}

// cast views a slice's memory as other elements.
func cast[To, From any](s []From) []To {
	from, to := int(unsafe.Sizeof(s[0])), int(unsafe.Sizeof(*new(To)))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), cap(s)*from/to)[:len(s)*from/to]
}
