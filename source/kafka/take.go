package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/sink/budget"
	"github.com/hivepipe/hivepipe/source"
)

// A batch on the wire says little of the memory that its rows need. So it is
// decompressed where it lies in the queue, into a buffer that is counted first,
// and only then cut into chunks by the estimated size of their rows.

// These first guesses err on the side of small chunks.
const (
	firstExpansion = 32
	firstGrowth    = 4
)

// workload is the memory that the callers of Read are using. The session's lock guards it.
type workload struct {
	callers  int
	share    int // each caller's part of the memory for decoded rows
	limit    int // the weight of a chunk
	rowWidth int
	overhead int // of a batch, however few its rows

	inflated  *budget.Account // bytes of decompressed batches
	decoding  int             // chunks of them that callers have taken
	largest   int             // of the batches that last outgrew their room
	inflaters []*inflater
	// A heavy chunk is beyond a caller's share, so fewer are decoded at once. It counts until its rows are released.
	heavyChunks int
	heavyBytes  *budget.Account
}

func newWorkload(callers int, pools *budget.Budget, schema catalog.Schema) workload {
	w := workload{callers: max(callers, 1), rowWidth: column.Width(schema), inflated: pools.Decompressed.Open(nil), heavyBytes: pools.Decoded.Open(nil)}
	w.share = min(max(int(pools.Decoded.Size())/w.callers, 256<<10), maxWeight)
	w.overhead = columnOverhead * len(schema)
	w.limit = min(max(w.share, minRows*w.rowWidth), maxWeight)
	return w
}

const (
	maxWeight = 8 << 20
	// With fewer rows than this, a wide batch costs more for its columns than for its values.
	minRows = 256
	// columnOverhead is for a column's builder, and its array at each step to the file.
	columnOverhead = 1 << 10
)

// Every chunk of wide rows is heavy: builders start at the size of their last batch.
func (w *workload) heavy(at cut) bool { return at.weight*at.growth > w.share || w.limit > w.share }

// cost counts a chunk's messages twice, as formats copy them on the way in and out.
func (w *workload) cost(at cut) int64 {
	return int64(max(at.weight*at.growth, w.limit) + at.bytes + w.overhead)
}

// admits reports whether a chunk may be decoded now. If each caller has the
// rows of a heavy one, the one who asks means to keep them, and must not wait for itself.
func (w *workload) admits(at cut) bool {
	return !w.heavy(at) || w.heavyChunks == 0 || w.heavyChunks >= w.callers || w.heavyBytes.Fits(w.cost(at))
}

// task is what a caller can do next: take seg up to at as a chunk, or, if seg
// is compressed, decompress that much into room bytes.
type task struct {
	cursor *cursor
	seg    *segment
	at     cut
	room   int
}

func (s *session) taskFor(c *cursor, seg *segment) (t task, fits bool) {
	w := &s.work
	if !seg.compressed {
		growth := int(c.growth.Load())
		t = task{c, seg, seg.cutChunk(s.chunk, w.limit/growth, w.rowWidth), 0}
		t.at.growth = growth
		return t, w.admits(t.at)
	}
	at := seg.cutCompressed(s.chunk, c.expansion)
	room := min(at.bytes+at.bytes/4+16<<10, 2*s.chunk.bytes+c.largest+c.largest/8)
	if seg.needs > 0 { // it may well be as large as those of other partitions
		room = max(room, min(max(2*seg.needs, w.largest+w.largest/8), int(s.src.MaxBatchBytes)+inflateSlack))
	}
	return task{c, seg, at, room}, w.inflated.Fits(int64(room))
}

// nextTask returns what to do next, for the preferred cursor if it can.
func (s *session) nextTask(preferred *cursor) (task, bool) {
	if preferred != nil && len(preferred.queue) > 0 && !preferred.queue[0].compressed {
		if t, fits := s.taskFor(preferred, preferred.queue[0]); fits {
			return t, true
		}
	}
	var oversized task
	freeing := s.work.decoding > 0 // memory will be, by work that needs no more
	for _, c := range s.ready {
		head := c.queue[0]
		freeing = freeing || head.inflating || head.inflated
		if head.inflating {
			continue
		}
		t, fits := s.taskFor(c, head)
		if fits {
			return t, true
		}
		if head.compressed && oversized.seg == nil {
			oversized = t
		}
	}
	if oversized.seg != nil {
		return oversized, !freeing
	}
	// Working further back in the queues lets one partition keep every core busy.
	for _, c := range s.ready {
		if i := slices.IndexFunc(c.queue, func(seg *segment) bool { return seg.compressed && !seg.inflating }); i >= 0 {
			return s.taskFor(c, c.queue[i])
		}
	}
	return task{}, false
}

// take returns the next chunk of the partition whose turn it is, which the
// caller hands to finish.
func (s *session) take(ctx context.Context) (chunk, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.standBy(ctx)
	var t task
	for {
		var found bool
		preferred := t.cursor // what it has just decompressed is in this core's cache
		err := wait(ctx, &s.filled, func() bool {
			t, found = s.nextTask(preferred)
			return s.err != nil || found || len(s.ready) == 0 && s.fetching == 0 && s.Mode() == source.Bounded
		})
		switch {
		case err != nil:
			return chunk{}, err
		case s.err != nil:
			return chunk{}, s.err
		case !found:
			return chunk{}, io.EOF
		case !t.seg.compressed:
			return s.takeChunk(t), nil
		}
		s.inflate(t)
	}
}

func (s *session) takeChunk(t task) chunk {
	c, taken := t.cursor, chunk{t.seg, t.at, t.cursor}
	whole := t.seg.atEnd(t.at)
	if whole {
		c.queue = slices.Delete(c.queue, 0, 1)
	} else {
		taken.segment = t.seg.split(t.at)
	}
	// A partition keeps its turn while it has a decompressed buffer to use up.
	if whole || !taken.inflated {
		i := slices.Index(s.ready, c)
		s.ready = slices.Delete(s.ready, i, i+1)
		if len(c.queue) > 0 {
			s.ready = append(s.ready, c)
		}
	}
	if taken.inflated {
		s.work.decoding++
	} else if t.at.inside == 0 {
		s.standby.queued -= int64(t.at.size)
	}
	if s.work.heavy(t.at) {
		s.work.heavyChunks++
		s.work.heavyBytes.Add(s.work.cost(t.at))
	}
	s.filled.Broadcast() // the next in this queue may be ready, or it was the last of all
	return taken
}

// finish frees a chunk, and returns its rows, which may be nil, as the caller of Read is to get them.
func (s *session) finish(c chunk, rows arrow.RecordBatch) arrow.RecordBatch {
	if rows != nil {
		c.cursor.growth.Store(int32(min(column.Size(rows)*4/5/int64(c.cut.weight+1)+1, 1<<10)))
	}
	s.lock.Lock()
	s.work.decoding -= btoi(c.inflated)
	s.releaseLocked(c.buffer)
	s.lock.Unlock()
	if !s.work.heavy(c.cut) {
		return rows
	}
	bytes := s.work.cost(c.cut) // so that the rows keep no more of the chunk alive
	released := sync.OnceFunc(func() {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.work.heavyChunks--
		s.work.heavyBytes.Add(-bytes)
		s.filled.Broadcast()
	})
	if rows == nil {
		released()
		return nil
	}
	return &heavyRows{rows, released}
}

// heavyRows tells of its first release. Whoever keeps it longer has chosen to.
type heavyRows struct {
	arrow.RecordBatch
	released func()
}

func (h *heavyRows) Release() {
	h.RecordBatch.Release()
	h.released()
}

// inflate decompresses the start of a segment in place. It gives up the
// session's lock meanwhile.
func (s *session) inflate(t task) {
	c, w := t.cursor, &s.work
	seg := c.splitQueued(t.seg, t.at)
	z := &inflater{limit: int(s.src.MaxBatchBytes)}
	if n := len(w.inflaters); n > 0 {
		z, w.inflaters = w.inflaters[n-1], w.inflaters[:n-1]
	}
	seg.inflating = true
	w.inflated.Add(int64(t.room))

	s.lock.Unlock()
	into := &buffer{bytes: column.Allocator(nil).Allocate(t.room), users: 1}
	done, err := z.unpack(into.bytes, seg)
	s.lock.Lock()

	defer s.filled.Broadcast()
	w.inflaters, seg.inflating = append(w.inflaters, z), false
	if err != nil {
		s.releaseLocked(into)
		if errors.Is(err, errNoRoom) {
			seg.needs = t.room
		} else {
			s.failLocked(fmt.Errorf("kafka: %v: %w", c.partitionID, err))
		}
		return
	}
	if seg.needs > 0 {
		w.largest = done.largest
	}
	seg = c.splitQueued(seg, done.at)
	c.expansion, c.largest = len(done.batches)/done.at.size+1, done.largest
	s.standby.queued -= int64(done.at.size)
	s.releaseLocked(seg.buffer)
	seg.buffer, seg.batches, seg.compressed, seg.inflated = into, done.batches, false, true
	seg.pieces = nil
}

// splitQueued makes what lies before a cut a segment of its own in the queue, and returns it.
func (c *cursor) splitQueued(seg *segment, at cut) *segment {
	if seg.atEnd(at) {
		return seg
	}
	first := seg.split(at)
	c.queue = slices.Insert(c.queue, slices.Index(c.queue, seg), first)
	return first
}
