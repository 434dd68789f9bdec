package parquet

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/hivepipe/hivepipe/internal/distinct"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

// dictionary numbers the distinct values of a chunk in order of appearance.
type dictionary struct {
	width  int // of a value, or 0 if it has a length prefix
	count  int
	values []byte // PLAIN: the dictionary page

	// Values of 4 or 8 bytes are their own keys in table. Others are in set, which then owns values.
	set   distinct.Set
	table []byte // as uint32: an index plus one, by open addressing
	limit int    // the count at which table grows
	seed  uint64 // keeps chosen input from colliding; the output does not depend on it
}

func newDictionary(width int) *dictionary {
	return &dictionary{width: width, seed: rand.Uint64(), set: distinct.Set{Prefixed: width == 0}}
}

func (d *dictionary) indexWidth() int { return max(1, bits.Len(uint(d.count-1))) }

func (d *dictionary) full() bool {
	return len(d.values) >= maxDictionaryBytes || d.count >= maxDictionaryEntries
}

func (d *dictionary) free(a *arena) {
	if d.table != nil {
		a.free(&d.values)
		a.free(&d.table)
	}
	d.set.Free(a)
	d.values = nil
}

// index puts the index of each PLAIN value in out. values must have slack.
func (d *dictionary) index(a *arena, values []byte, out []uint32) {
	switch d.width {
	case 4:
		indexWords(d, a, nocopy.Slice[uint32](values), out)
	case 8:
		indexWords(d, a, nocopy.Slice[uint64](values), out)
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
	table, mask := nocopy.Slice[uint32](d.table), uint64(size-1)
	for i := range d.count {
		var slot uint64
		if d.width == 4 {
			slot = hashWord(uint64(nocopy.Slice[uint32](d.values)[i]), d.seed)
		} else {
			slot = hashWord(nocopy.Slice[uint64](d.values)[i], d.seed)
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
	if d.table == nil {
		d.grow(a)
	}
	for i := 0; i < len(values); i++ {
		found, slot := findWords(nocopy.Slice[uint32](d.table), nocopy.Slice[T](d.values), d.seed, values[i:], out[i:])
		if i += found; slot != nil {
			nocopy.Slice[T](a.extend(&d.values, d.width))[0] = values[i]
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

func (d *dictionary) indexBytes(a *arena, values []byte, out []uint32) {
	var block [distinct.Block]distinct.Span
	for position, width := 0, d.width; len(out) > 0; {
		spans := block[:min(len(out), len(block))]
		for i := range spans {
			from, to := nextPlain(values, position, width)
			spans[i], position = distinct.Span{From: uint32(from), To: uint32(to)}, to
		}
		d.set.Index(a, values, spans, out)
		out = out[len(spans):]
	}
	d.values, d.count = d.set.Values, d.set.Len()
}

// indexTexts is index for text as Arrow holds it, at the given positions.
func (d *dictionary) indexTexts(a *arena, src []byte, offsets, at []int32, out []uint32) {
	var block [distinct.Block]distinct.Span
	for positions := range slices.Chunk(at, len(block)) {
		spans := block[:len(positions)]
		for i, position := range positions {
			spans[i] = distinct.Span{From: uint32(offsets[position]), To: uint32(offsets[position+1])}
		}
		d.set.Index(a, src, spans, out)
		out = out[len(spans):]
	}
	d.values, d.count = d.set.Values, d.set.Len()
}
