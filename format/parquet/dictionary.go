package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// dictionary numbers the distinct values of a chunk in order of appearance.
type dictionary struct {
	width  int // of a value, or 0 if it has a length prefix
	count  int
	values []byte // PLAIN: the dictionary page
	keys   []byte // as key, unless values are 4 or 8 bytes and so their own keys
	table  []byte // as uint32: an index plus one, by open addressing
	limit  int    // the count at which table grows

	// Seeds keep chosen input from colliding. The output does not depend on them.
	seed     uint64
	longSeed maphash.Seed
}

// key identifies a value of up to 16 bytes. Of a longer one it is a hash.
type key struct {
	a, b         uint64
	length, from uint32
}

func newDictionary(width int) *dictionary {
	return &dictionary{width: width, seed: rand.Uint64(), longSeed: maphash.MakeSeed()}
}

func (d *dictionary) indexWidth() int { return max(1, bits.Len(uint(d.count-1))) }

func (d *dictionary) full() bool {
	return len(d.values) >= maxDictionaryBytes || d.count >= maxDictionaryEntries
}

func (d *dictionary) free(a *arena) {
	a.free(&d.values)
	a.free(&d.keys)
	a.free(&d.table)
}

// index puts the index of each PLAIN value in out. values must have slack.
func (d *dictionary) index(a *arena, values []byte, out []uint32) {
	if d.table == nil {
		d.grow(a)
	}
	switch d.width {
	case 4:
		indexWords(d, a, view[uint32](values), out)
	case 8:
		indexWords(d, a, view[uint64](values), out)
	default:
		d.indexBytes(a, values[:cap(values)], out)
	}
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

const golden = 0x9e3779b97f4a7c15

func hashWord(v, seed uint64) uint64 { return mix(v^seed, golden) * golden >> 32 }

func hashKey(a, b uint64, length uint32, seed uint64) uint64 {
	return (mix(a^seed, b^bits.RotateLeft64(seed, 29)^golden) + uint64(length)) * golden >> 32
}

// grow rebuilds the table. A small one is kept sparse, because each collision
// is a branch that cannot be predicted; a large one dense, to stay in the cache.
func (d *dictionary) grow(a *arena) {
	size := max(256, len(d.table)) // four times the slots that it had
	d.limit = size / 2
	if size <= 16<<10 {
		d.limit = size / 8
	} else if size > 64<<10 {
		size /= 2
		d.limit = size / 2
	}
	a.free(&d.table)
	d.table = a.allocate(4 * size)
	clear(d.table)
	table, mask := view[uint32](d.table), uint64(size-1)
	for i := range d.count {
		var slot uint64
		switch d.width {
		case 4:
			slot = hashWord(uint64(view[uint32](d.values)[i]), d.seed)
		case 8:
			slot = hashWord(view[uint64](d.values)[i], d.seed)
		default:
			k := &view[key](d.keys)[i]
			slot = hashKey(k.a, k.b, k.length, d.seed)
		}
		for table[slot&mask] != 0 {
			slot++
		}
		table[slot&mask] = uint32(i + 1)
	}
}

// added records the value just appended in an empty slot, and returns its index.
func (d *dictionary) added(a *arena, slot *uint32) uint32 {
	d.count++
	*slot = uint32(d.count)
	if d.count >= d.limit {
		d.grow(a)
	}
	return uint32(d.count - 1)
}

func indexWords[T uint32 | uint64](d *dictionary, a *arena, values []T, out []uint32) {
	for i := 0; i < len(values); i++ {
		found, slot := findWords(view[uint32](d.table), view[T](d.values), d.seed, values[i:], out[i:])
		if i += found; slot != nil {
			view[T](a.extend(&d.values, d.width))[0] = values[i]
			out[i] = d.added(a, slot)
		}
	}
}

// findWords looks values up until one is missing, and returns its position and
// slot. It makes no call, so its state stays in registers.
func findWords[T uint32 | uint64](table []uint32, known []T, seed uint64, values []T, out []uint32) (int, *uint32) {
	mask := uint64(len(table) - 1)
	out = out[:len(values)]
	for i, v := range values {
		for slot := hashWord(uint64(v), seed); ; slot++ {
			entry := table[slot&mask]
			if entry == 0 {
				return i, &table[slot&mask]
			}
			if known[entry-1] == v {
				out[i] = entry - 1
				break
			}
		}
	}
	return len(values), nil
}

// keyMasks keep the first n bytes of two words.
var keyMasks = func() (masks [17][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func (d *dictionary) indexBytes(a *arena, values []byte, out []uint32) {
	for position := 0; len(out) > 0; {
		var missing key
		var slot *uint32
		if out, position, slot = d.findBytes(values, position, out, &missing); slot == nil {
			return
		}
		from, to := nextPlain(values, position, d.width)
		missing.from = uint32(len(d.values) + from - position)
		copy(a.extend(&d.values, to-position), values[position:to])
		view[key](a.extend(&d.keys, int(unsafe.Sizeof(missing))))[0] = missing
		out[0] = d.added(a, slot)
		out, position = out[1:], to
	}
}

// findBytes is findWords for other widths. It returns what is left of out, and
// the position and slot of the value that is missing.
func (d *dictionary) findBytes(values []byte, position int, out []uint32, missing *key) ([]uint32, int, *uint32) {
	table, keys := view[uint32](d.table), view[key](d.keys)
	for i := range out {
		from, to := nextPlain(values, position, d.width)
		length := uint32(to - from)
		head := (*[16]byte)(values[from : from+16])
		masks := &keyMasks[min(length, 16)]
		x, y := binary.LittleEndian.Uint64(head[:])&masks[0], binary.LittleEndian.Uint64(head[8:])&masks[1]
		if length > 16 {
			x = maphash.Bytes(d.longSeed, values[from:to])
		}
		for slot := hashKey(x, y, length, d.seed); ; slot++ {
			entry := &table[slot&uint64(len(table)-1)]
			if *entry == 0 {
				*missing = key{a: x, b: y, length: length}
				return out[i:], position, entry
			}
			k := &keys[*entry-1]
			if (k.a^x)|(k.b^y)|uint64(k.length^length) == 0 &&
				(length <= 16 || string(d.values[k.from:k.from+length]) == string(values[from:to])) {
				out[i] = *entry - 1
				break
			}
		}
		position = to
	}
	return nil, position, nil
}
