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

// add takes at most a step of rows and returns the rest, changing spans. It
// passes to tally the strings that are new to the row group.
func (d *dictionary) add(e *Encoder, in *texts, spans []span, tally *textStats) []span {
	if d.slots == nil {
		d.entries.offsets = arena.Append(&e.mem, d.entries.offsets, 0)
		d.resize(e, 16)
	}
	ids, n, group := &e.work.ids, 0, uint32(len(d.groups)+1)
	for len(spans) > 0 && n < step {
		from, to := spans[0].from, min(spans[0].to, spans[0].from+step-n)
		for row := from; row < to; row++ {
			v := in.at(row)
			var key uint64
			switch size := len(v); {
			case size < 8:
				key = prefix(v) | uint64(size)
			case size <= 16:
				key = mix(binary.LittleEndian.Uint64(v), binary.LittleEndian.Uint64(v[size-8:])) | 8
			default:
				key = maphash.Bytes(seed, v) | 8
			}
			at := d.home(key)
			s := &d.slots[at]
			for s.group != 0 && (s.key != key || len(v) >= 8 && !bytes.Equal(v, d.entries.at(int(s.id)))) {
				at = (at + 1) & (len(d.slots) - 1)
				s = &d.slots[at]
			}
			if ids[n] = s.id; s.group != group {
				tally.add(in.bytes, in.offsets[row:row+2])
				ids[n] = d.enter(e, s, slot{key: key, group: group}, v)
			}
			n++
		}
		if spans[0].from = to; to == spans[0].to {
			spans = spans[1:]
		}
	}
	d.ids = arena.Append(&e.mem, d.ids, ids[:n]...)
	return spans
}

// enter notes that a row group has v, whose slot is s, and returns its entry.
func (d *dictionary) enter(e *Encoder, s *slot, seen slot, v []byte) uint32 {
	if seen.id = s.id; s.group == 0 {
		seen.id = uint32(d.size())
		d.entries.bytes = arena.Append(&e.mem, d.entries.bytes, v...)
		d.entries.offsets = arena.Append(&e.mem, d.entries.offsets, int32(len(d.entries.bytes)))
	}
	if *s = seen; 2*d.size() > len(d.slots) {
		const small = 1024 // below which growing costs more than room does
		if len(d.slots) < small {
			d.resize(e, 4*len(d.slots))
		} else {
			d.resize(e, 2*len(d.slots))
		}
	}
	return seen.id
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
