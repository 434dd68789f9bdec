package encode

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
)

const (
	// After probeRows or probeBytes, values that all but never repeat are given up
	// on. After settledRows, so are those that fail the test that Java makes then.
	probeRows   = 4096
	probeBytes  = 1 << 20
	settledRows = 10_000
	// maxEntryBytes keeps a dictionary, which is not compressed, within bounds.
	maxEntryBytes = 16 << 20
)

// dictionary numbers the distinct strings of a column in one stripe.
type dictionary struct {
	entries texts
	slots   []slot   // open addressing, at most half full
	ids     []uint32 // of each row's entry
	groups  []int    // where in ids each row group but the first starts
	order   []sortKey
}

type slot struct {
	// key is a hash of the string, except that one of up to seven bytes is
	// there whole, and needs no further comparison.
	key   uint64
	id    uint32
	group uint32 // one more than the last row group that had the string; 0 in a free slot
}

// Hashes are seeded so that no input can be made to collide. Files do not depend on them.
var (
	seed  = maphash.MakeSeed()
	salts = [2]uint64{maphash.String(seed, "0"), maphash.String(seed, "1")}
)

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^salts[0], b^salts[1])
	return hi ^ lo
}

// add takes at most a step of rows, and passes to tally those that are new to the row group.
func (d *dictionary) add(e *Encoder, in texts, rows span, tally *textStats) {
	if d.slots == nil {
		d.entries.offsets = arena.Append(&e.mem, d.entries.offsets, 0)
		d.resize(e, 16)
	}
	ends, from := in.offsets[rows.from+1:rows.to+1], in.offsets[rows.from]
	d.ids = arena.Grow(&e.mem, d.ids, len(ends))[:len(d.ids)+len(ends)]
	ids, group := d.ids[len(d.ids)-len(ends):][:len(ends)], uint32(len(d.groups)+1)
	for i, to := range ends {
		v := in.bytes[from:to]
		from = to
		var key uint64
		switch n := len(v); {
		case n < 8:
			key = prefix(v) | uint64(n)
		case n <= 16:
			key = mix(binary.LittleEndian.Uint64(v), binary.LittleEndian.Uint64(v[n-8:])) | 8
		default:
			key = maphash.Bytes(seed, v) | 8
		}
		at := d.home(key)
		s := &d.slots[at]
		for s.group != 0 && (s.key != key || len(v) >= 8 && !bytes.Equal(v, d.entries.at(int(s.id)))) {
			at = (at + 1) & (len(d.slots) - 1)
			s = &d.slots[at]
		}
		if s.group == group {
			ids[i] = s.id
			continue
		}
		tally.add(in.bytes, in.offsets[rows.from+i:][:2])
		if s.group == 0 {
			s.key, s.id = key, uint32(d.size())
			d.entries.bytes = arena.Append(&e.mem, d.entries.bytes, v...)
			d.entries.offsets = arena.Append(&e.mem, d.entries.offsets, int32(len(d.entries.bytes)))
		}
		ids[i], s.group = s.id, group
		if 2*d.size() > len(d.slots) {
			d.resize(e, 2*len(d.slots))
		}
	}
}

func (d *dictionary) mark(e *Encoder) {
	if e.rows > 0 {
		d.groups = arena.Append(&e.mem, d.groups, len(d.ids))
	}
}

func (d *dictionary) size() int { return max(0, len(d.entries.offsets)-1) }

func (d *dictionary) home(key uint64) int {
	return int(mix(key, 0)*0x9e3779b97f4a7c15>>32) & (len(d.slots) - 1)
}

func (d *dictionary) resize(e *Encoder, size int) {
	old := d.slots
	d.slots = arena.Grow(&e.mem, []slot(nil), size)[:size]
	clear(d.slots)
	for _, s := range old {
		if s.group == 0 {
			continue
		}
		at := d.home(s.key)
		for d.slots[at].group != 0 {
			at = (at + 1) & (size - 1)
		}
		d.slots[at] = s
	}
	arena.Free(&e.mem, &old)
}

// pays reports whether at most four in five values are distinct.
func (d *dictionary) pays() bool { return len(d.ids) > 0 && 5*d.size() <= 4*len(d.ids) }

func (d *dictionary) hopeless() bool {
	return len(d.entries.bytes) > maxEntryBytes ||
		(len(d.ids) >= probeRows || len(d.entries.bytes) >= probeBytes) && 20*d.size() > 19*len(d.ids) ||
		len(d.ids) >= settledRows && !d.pays()
}

// replay passes the rows' entries to write, at most a step at a time, and
// calls mark where each row group starts.
func (d *dictionary) replay(e *Encoder, mark func(), write func(ids []uint32)) {
	if e.Stride > 0 {
		mark()
	}
	from := 0
	upTo := func(to int) {
		for ids := range slices.Chunk(d.ids[from:to], step) {
			write(ids)
		}
		from = to
	}
	for _, start := range d.groups {
		upTo(start)
		mark()
	}
	upTo(len(d.ids))
}

type sortKey struct {
	prefix uint64
	id     uint64
}

// sort returns the entries in the order of their bytes, and the place of each in it.
func (d *dictionary) sort(e *Encoder) (order []sortKey, ranks []uint32) {
	// Entries often share a start, such as a host name, that tells nothing.
	shared := d.entries.at(0)
	for id := range d.size() {
		for v := d.entries.at(id); !bytes.HasPrefix(v, shared); {
			shared = shared[:min(len(v), len(shared)-1)]
		}
	}
	d.order = arena.Grow(&e.mem, d.order, d.size())
	for id := range d.size() {
		v := d.entries.at(id)[len(shared):]
		d.order = append(d.order, sortKey{prefix(v), uint64(id)})
	}
	slices.SortFunc(d.order, func(a, b sortKey) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(d.entries.at(int(a.id)), d.entries.at(int(b.id)))
	})
	ranks = make([]uint32, len(d.order))
	for rank, k := range d.order {
		ranks[k.id] = uint32(rank)
	}
	return d.order, ranks
}

func (d *dictionary) free(e *Encoder) {
	arena.Free(&e.mem, &d.entries.offsets)
	arena.Free(&e.mem, &d.entries.bytes)
	arena.Free(&e.mem, &d.slots)
	arena.Free(&e.mem, &d.ids)
	arena.Free(&e.mem, &d.groups)
	arena.Free(&e.mem, &d.order)
}
