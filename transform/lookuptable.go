package transform

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
)

// lookupTable is one version of a table. It never changes, and its memory is
// the garbage collector's, so a batch that is using it needs no lock.
type lookupTable struct {
	columns []arrow.Array // those that the result shows
	keys    []arrow.Array // nil if exact
	loaded  time.Time
	rowSize int64 // in bytes, on average

	// A coded column has a value for each code, not for each row; see [lookupTable.encode].
	coded []bool
	// codes has the code of each row. It is nil if the slots need no translating.
	codes []uint16

	// exact says that the key is one integer, and at most 2^32-1 above least.
	// That distance is then the high half of its hash, so a slot proves a match.
	exact bool
	least int64
	salt  uint64

	seed maphash.Seed
	// slots is an open-addressed hash table. A slot holds the high half of a
	// hash above 1 + the first row that has it, or 0.
	slots []uint64
	// next holds 1 + the next row of the same slot, or 0. It is nil if no slot has two.
	next []int32
}

// maxTableRows keeps 1 + a row within an int32.
const maxTableRows = 1<<31 - 2

// goldenRatio, in 64 bits, is a multiplier that mixes well.
const goldenRatio = 0x9e3779b97f4a7c15

func slotCount(rows int64) int64 { return 1 << bits.Len64(uint64(rows+rows/2)) }

// index fills the slots from the last row back, so that each chain is in the table's order.
func (t *lookupTable) index(types []catalog.Type, n int) {
	keys, hashes := make([]*vector, len(types)), make([]uint64, chunkRows)
	for k := range keys {
		keys[k] = newVector(types[k], chunkRows)
	}
	t.seed, t.salt, t.slots = maphash.MakeSeed(), rand.Uint64(), make([]uint64, slotCount(int64(n)))
	if len(keys) == 1 {
		t.least, t.exact = narrowRange(t.keys[0], keys[0])
	}
	var present []int32
	for end := n; end > 0; end -= chunkRows {
		start := max(end-chunkRows, 0)
		rows := everyRow[:end-start]
		for k, key := range keys {
			key.load(rows, t.keys[k], start, rows)
		}
		present = t.hash(hashes, present, keys, rows)
		for k := len(present) - 1; k >= 0; k-- {
			hash, row := hashes[present[k]], int32(start)+present[k]
			slot := t.slot(hash)
			if *slot != 0 {
				if t.next == nil {
					t.next = make([]int32, n)
				}
				t.next[row] = int32(*slot)
			}
			*slot = hash>>32<<32 | uint64(row+1)
		}
	}
	if t.exact {
		t.keys = nil
	}
}

// narrowRange returns the least value of arr, if it has integers and they all
// lie within 32 bits of that. It loads them into scratch.
func narrowRange(arr arrow.Array, scratch *vector) (least int64, ok bool) {
	integers, ok := scratch.cells.(slice[int64])
	if !ok {
		return 0, false
	}
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for start := 0; start < arr.Len(); start += chunkRows {
		rows := everyRow[:min(chunkRows, arr.Len()-start)]
		scratch.load(rows, arr, start, rows)
		for _, i := range rows {
			if !scratch.null[i] {
				least, most = min(least, integers[i]), max(most, integers[i])
			}
		}
	}
	return least, least <= most && uint64(most-least) <= math.MaxUint32
}

// hash sets hashes for the rows in which no key is NULL, and returns those in the space of present.
func (t *lookupTable) hash(hashes []uint64, present []int32, keys []*vector, rows []int32) []int32 {
	present = append(present[:0], rows...)
	if t.exact {
		return t.hashExactly(hashes, present, keys[0])
	}
	for _, key := range keys {
		kept := present[:0]
		for _, i := range present {
			if !key.null[i] {
				kept = append(kept, i)
			}
		}
		present = kept
	}
	clear(hashes)
	for _, key := range keys {
		key.cells.hash(t.seed, hashes, present)
	}
	return present
}

// hashExactly also drops the rows whose key is out of the table's range.
func (t *lookupTable) hashExactly(hashes []uint64, rows []int32, key *vector) []int32 {
	integers, null, least, salt, kept := values[int64](key), key.null, t.least, t.salt, 0
	for _, i := range rows {
		distance := uint64(integers[i] - least)
		high, low := bits.Mul64(distance^salt, goldenRatio)
		hashes[i], rows[kept] = distance<<32|(high^low)*goldenRatio>>32, i
		if !null[i] && distance <= math.MaxUint32 {
			kept++
		}
	}
	return rows[:kept]
}

// slot returns the slot that has hash, or the free one that would.
func (t *lookupTable) slot(hash uint64) *uint64 {
	mask := uint64(len(t.slots) - 1)
	for at := hash; ; at++ {
		if slot := &t.slots[at&mask]; *slot == 0 || *slot>>32 == hash>>32 {
			return slot
		}
	}
}
