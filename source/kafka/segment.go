package kafka

import (
	"slices"

	"github.com/hivepipe/hivepipe/source"
)

// segment is a run of one partition's batches, which may be none.
type segment struct {
	buffer  *buffer
	batches []byte
	aborted []int64 // the base offsets of void batches, in order
	pieces  []piece // none once it has been decompressed, or split within one
	// It holds the offsets from from up to next. Its batches may have more.
	from, next int64
	state      state
	lost       int64

	// A segment that is a part of one batch holds its records from byte skip up
	// to byte end. An end of zero is that of the batch.
	skip, end int

	compressed bool // some of its batches are
	inflating  bool // a caller of Read is decompressing them
	inflated   bool // they were, and their checksums were checked then
	needs      int  // decompressed bytes that its first batch is known to exceed
}

// piece is whole batches that come to a chunk, as they were found when they came.
// A live stream has many small ones, and to read each header again would be a cache miss.
type piece struct {
	size, messages int
	last           batch
}

func (seg *segment) covers(offset int64) bool { return offset >= seg.from && offset < seg.next }

// void reports whether a batch holds no message to deliver. Compaction may
// leave one with no records, to remember its producer.
func (seg *segment) void(b batch) bool {
	_, aborted := slices.BinarySearch(seg.aborted, b.baseOffset())
	return !b.old() && (aborted || b.attributes()&controlBit != 0 || b.count() == 0)
}

// cut is a place in a segment, with a measure of what lies before it.
type cut struct {
	size   int   // bytes of whole batches, or of the one batch that it is in
	inside int   // bytes of that batch's records, or zero if it is after the batch
	next   int64 // the offset after it
	last   batch
	bytes  int // of the messages
	weight int // an estimate of the bytes of their rows
	growth int // by which that must be multiplied, as experience says
}

// atEnd reports whether nothing of the segment lies after the cut.
func (seg *segment) atEnd(at cut) bool { return at.size == len(seg.batches) && at.inside == 0 }

// split returns what lies before a cut, which is not at the end, and keeps the
// rest. Both use the buffer.
func (seg *segment) split(at cut) *segment {
	first := *seg
	first.pieces = nil
	if len(seg.pieces) > 0 && at.size == seg.pieces[0].size && at.inside == 0 {
		seg.pieces = seg.pieces[1:]
	} else {
		seg.pieces = nil
	}
	first.batches, first.next, first.end = seg.batches[:at.size], min(at.next, seg.next), at.inside
	seg.from, seg.skip, seg.needs = first.next, at.inside, 0
	if at.inside == 0 {
		seg.batches = seg.batches[at.size:]
	}
	seg.buffer.users++
	return &first
}

// chunkSize bounds a chunk.
type chunkSize struct{ bytes, messages int }

var (
	// A chunk is large enough that the cost of a batch of rows is lost in that of
	// its rows, and small enough to stay in a core's cache.
	usualChunk = chunkSize{512 << 10, 8192}
	// Tables that divide a batch each pay that cost, for a part of the rows.
	dividedChunk = chunkSize{2 << 20, 16384}
)

func (most chunkSize) hasRoom(bytes, messages int) bool {
	return bytes < most.bytes && messages < most.messages
}

// chunk is the part of a segment that one Read decodes. It is not compressed.
type chunk struct {
	*segment
	cut    cut
	cursor *cursor
}

// position returns the place after the chunk.
func (c chunk) position() source.Position {
	if c.cut.last == nil {
		return c.state.position(c.next)
	}
	return c.state.after(c.cut.last, c.next).position(c.next)
}

// cutCompressed returns where the batches come to about a chunk, if they grow by expansion.
func (seg *segment) cutCompressed(most chunkSize, expansion int) (at cut) {
	for messages := 0; at.size < len(seg.batches) && most.hasRoom(at.bytes, messages); {
		b := firstBatch(seg.batches[at.size:])
		at.size, at.next, messages = at.size+len(b), b.lastOffset()+1, messages+b.count()
		if b.codec() == uncompressed {
			at.bytes += len(b)
		} else {
			at.bytes += len(b) * expansion
		}
	}
	return at
}

// cutChunk returns the end of the first chunk of a segment that is not
// compressed. Its weight stays under limit, unless one message is heavier.
// A row takes rowWidth bytes, and what its message holds.
func (seg *segment) cutChunk(most chunkSize, limit, rowWidth int) (at cut) {
	if len(seg.pieces) > 0 {
		p := seg.pieces[0]
		weight := p.size + p.messages*rowWidth
		if weight <= limit {
			return cut{size: p.size, next: p.last.lastOffset() + 1, last: p.last, bytes: p.size, weight: weight}
		}
	}
	for messages := 0; at.size < len(seg.batches) && most.hasRoom(at.bytes, messages); {
		b := firstBatch(seg.batches[at.size:])
		weight := len(b) + max(b.count(), 0)*rowWidth
		switch {
		case at.size > 0 && at.weight+weight > limit:
			return at
		case at.size == 0 && (seg.skip > 0 || weight > limit) && !b.old() && !seg.void(b):
			return seg.cutInside(b, most, limit, rowWidth)
		}
		at = cut{size: at.size + len(b), next: b.lastOffset() + 1, last: b, bytes: at.bytes + len(b), weight: at.weight + weight}
		messages += b.count()
	}
	return at
}

// cutInside is cutChunk within the first batch. It leaves it to the walk to report damage.
func (seg *segment) cutInside(b batch, most chunkSize, limit, rowWidth int) cut {
	at := cut{size: len(b), next: b.lastOffset() + 1, last: b}
	records := b[atRecords:]
	var m message
	for i := seg.skip; i < len(records); {
		_, delta, rest, ok := m.parse(records[i:])
		offset, size := b.baseOffset()+delta, len(records)-i-len(rest)
		if !ok || offset >= seg.next || offset > b.lastOffset() {
			break
		}
		full := at.weight+size+rowWidth > limit || at.bytes >= most.bytes
		if full && at.weight > 0 && offset > seg.from {
			at.inside, at.next = i, offset
			break
		}
		if offset >= seg.from {
			at.bytes, at.weight = at.bytes+size, at.weight+size+rowWidth
		}
		i += size
	}
	return at
}
