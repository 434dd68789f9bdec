package encode

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
)

// sortKey is an entry of a dictionary, with eight of its bytes.
type sortKey struct {
	prefix uint64
	id     uint64
}

// sort returns the entries in the order of their bytes, and the place of each
// in that order. The caller frees both.
func (d *dictionary) sort(e *Encoder) (order []sortKey, ranks []uint32) {
	n := d.size()
	order = arena.Grow(&e.mem, order, 2*n)[:2*n]
	for id := range n {
		order[id].id = uint64(id)
	}
	d.sortFrom(0, order[:n], order[n:])
	ranks = arena.Grow(&e.mem, ranks, n)[:n]
	for rank, k := range order[:n] {
		ranks[k.id] = uint32(rank)
	}
	return order[:n], ranks
}

// sortFrom sorts entries that agree up to depth: by their next eight bytes,
// and then each run that agrees in those too.
func (d *dictionary) sortFrom(depth int, keys, spare []sortKey) {
	const few, deepest = 48, 256
	var differing uint64
	for i, k := range keys {
		v := d.entries.At(int(k.id))
		keys[i].prefix = prefix(v[min(depth, len(v)):])
		differing |= keys[i].prefix ^ keys[0].prefix
	}
	if len(keys) <= few || depth >= deepest {
		slices.SortFunc(keys, func(a, b sortKey) int {
			if a.prefix != b.prefix {
				return cmp.Compare(a.prefix, b.prefix)
			}
			return bytes.Compare(d.entries.At(int(a.id)), d.entries.At(int(b.id)))
		})
		return
	}
	if shared := bits.LeadingZeros64(differing) / 8; shared > 1 { // skipping those leaves fewer ties
		d.sortFrom(depth+shared, keys, spare)
		return
	}
	radixSort(keys, spare[:len(keys)], differing)
	for len(keys) > 0 {
		run := 1
		for run < len(keys) && keys[run].prefix == keys[0].prefix {
			run++
		}
		if run > 1 {
			d.sortFrom(depth+8, keys[:run], spare)
		}
		keys = keys[run:]
	}
}

// radixSort sorts by prefix, in a pass for each byte in which some differ.
func radixSort(keys, spare []sortKey, differing uint64) {
	from, to := keys, spare
	for shift := uint(0); shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var next [256]uint32
		for _, k := range from {
			next[uint8(k.prefix>>shift)]++
		}
		var start uint32
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, k := range from {
			place := &next[uint8(k.prefix>>shift)]
			to[*place] = k
			*place++
		}
		from, to = to, from
	}
	copy(keys, from)
}

// rank puts in dst the rank of each id, and returns the least and the greatest.
func rank(dst []int64, ids, ranks []uint32) (lo, hi uint32) {
	lo, dst = math.MaxUint32, dst[:len(ids)]
	for i, id := range ids {
		r := ranks[id]
		dst[i], lo, hi = int64(r), min(lo, r), max(hi, r)
	}
	return lo, hi
}
