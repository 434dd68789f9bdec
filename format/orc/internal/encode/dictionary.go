package encode

import (
	"slices"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/internal/distinct"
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
	entries distinct.Set
	ids     []uint32 // of each row's entry
	groups  []int    // where in ids each row group but the first starts
}

// add takes a block of rows and returns the rest, changing spans.
func (d *dictionary) add(e *Encoder, in *texts, spans []span) []span {
	values := e.work.values[:0]
	for len(spans) > 0 && len(values) < cap(values) {
		from, to := spans[0].from, min(spans[0].to, spans[0].from+cap(values)-len(values))
		ends, start := in.offsets[from+1:to+1], in.offsets[from]
		added := values[len(values):cap(values)][:len(ends)]
		for i, end := range ends {
			added[i], start = distinct.Span{From: uint32(start), To: uint32(end)}, end
		}
		values = values[:len(values)+len(ends)]
		if spans[0].from = to; to == spans[0].to {
			spans = spans[1:]
		}
	}
	first := len(d.ids)
	d.ids = arena.Grow(&e.mem, d.ids, len(values))[:first+len(values)]
	d.entries.Index(&e.mem, in.bytes, values, d.ids[first:])
	return spans
}

func (d *dictionary) mark(e *Encoder) {
	if e.rows > 0 {
		d.groups = arena.Append(&e.mem, d.groups, len(d.ids))
	}
}

func (d *dictionary) size() int { return d.entries.Len() }

// pays reports whether at most four in five values are distinct.
func (d *dictionary) pays() bool { return len(d.ids) > 0 && 5*d.size() <= 4*len(d.ids) }

func (d *dictionary) hopeless() bool {
	return len(d.entries.Values) > maxEntryBytes ||
		(len(d.ids) >= probeRows || len(d.entries.Values) >= probeBytes) && 20*d.size() > 19*len(d.ids) ||
		len(d.ids) >= settledRows && !d.pays()
}

// replay passes the rows' entries to write, at most a step at a time. It calls
// mark where each row group starts, and end where any but the last ends.
func (d *dictionary) replay(e *Encoder, mark, end func(), write func(ids []uint32)) {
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
		end()
		mark()
	}
	upTo(len(d.ids))
}

func (d *dictionary) free(e *Encoder) {
	d.entries.Free(&e.mem)
	arena.Free(&e.mem, &d.ids)
	arena.Free(&e.mem, &d.groups)
}
