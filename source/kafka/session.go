package kafka

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
)

// session reads the splits of one Assign. A supervisor runs a fetcher for each
// leader, the fetchers queue what they get on its partition's cursor, and
// Read takes it from there in chunks.
type session struct {
	*reader
	cursors []*cursor
	cancel  context.CancelFunc
	stopped chan struct{}
	// trouble asks the supervisor to look at the cluster again.
	trouble chan struct{}

	lock     sync.Mutex
	filled   sync.Cond // there is more to take, or nothing will come
	drained  sync.Cond // a response was released
	ready    []*cursor // those with something queued, in turn
	fetching int       // cursors that have not ended
	held     map[string]int64
	heldAll  int64 // bytes of responses, which held has by broker
	standby  standby
	err      error
}

// cursor is the progress of one partition. Its queue and its troubles are
// guarded by the session's lock. The rest belongs to the fetcher that has it,
// or to the supervisor while no fetcher runs.
type cursor struct {
	partitionID
	split string
	stop  int64

	offset   int64 // the next to fetch
	state    state
	moved    bool // something was queued, which fixes state
	verified bool // the leader has accepted offset
	ended    bool
	batch    int // the size of the last batch that a response cut short
	retryAt  time.Time
	backoff  retry.Backoff

	queue   []segment
	cause   error // why it cannot be read, if it cannot
	failing time.Time
	// expansion is how many times larger its batches got when last decompressed.
	expansion atomic.Int32
}

// response is the buffer of a fetch, shared by the segments in it.
type response struct {
	buffer []byte
	broker string
	users  int
}

// segment is a run of one partition's batches, which may be none.
type segment struct {
	response *response
	batches  []byte
	aborted  []int64 // the base offsets of void batches, in order
	from     int64   // the first batch may begin before it
	next     source.Position
	lost     int64
}

// chunk is the part of a segment that one Read decodes.
type chunk struct {
	segment
	cursor *cursor
}

// A chunk is large enough that the cost of a batch of rows is lost in that of
// its rows, and small enough to stay in a core's cache.
const (
	chunkBytes    = 512 << 10
	chunkMessages = 8192
	// firstExpansion errs on the side of small chunks.
	firstExpansion = 32
)

func startSession(r *reader, cursors []*cursor) *session {
	s := &session{
		reader: r, cursors: cursors, fetching: len(cursors),
		stopped: make(chan struct{}), trouble: make(chan struct{}, 1), held: map[string]int64{},
		standby: newStandby(r.callers, r.src.ReadAhead),
	}
	s.filled.L, s.drained.L = &s.lock, &s.lock
	for _, c := range cursors {
		c.expansion.Store(firstExpansion)
		c.backoff = retry.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	go func() {
		defer close(s.stopped)
		if len(cursors) > 0 {
			s.fail(s.supervise(ctx))
		}
	}()
	return s
}

// stop ends the session, if there is one, and drops what was read ahead.
func (s *session) stop() {
	if s == nil {
		return
	}
	s.fail(fmt.Errorf("kafka: %w", errClosed))
	<-s.stopped
	s.lock.Lock()
	defer s.lock.Unlock()
	for _, c := range s.ready {
		for _, seg := range c.queue {
			s.releaseLocked(seg.response)
		}
	}
	s.ready = nil
}

// fail ends the session with err, unless it has ended already.
func (s *session) fail(err error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.cancel()
	s.filled.Broadcast()
}

// wait waits on cond, whose lock is held, until done or the end of ctx.
func wait(ctx context.Context, cond *sync.Cond, done func() bool) error {
	if !done() {
		defer context.AfterFunc(ctx, func() {
			cond.L.Lock()
			defer cond.L.Unlock()
			cond.Broadcast()
		})()
		for !done() && ctx.Err() == nil {
			cond.Wait()
		}
	}
	return ctx.Err()
}

// take returns the next chunk of the partition whose turn it is.
func (s *session) take(ctx context.Context) (chunk, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.standBy(ctx)
	err := wait(ctx, &s.filled, func() bool {
		return s.err != nil || len(s.ready) > 0 || s.fetching == 0 && s.Mode() == source.Bounded
	})
	switch {
	case err != nil:
		return chunk{}, err
	case s.err != nil:
		return chunk{}, s.err
	case len(s.ready) == 0:
		return chunk{}, io.EOF
	}
	c := s.ready[0]
	s.ready = s.ready[1:]
	head := &c.queue[0]
	taken := chunk{*head, c}
	if size, next := cut(head.batches, int(c.expansion.Load())); size < len(head.batches) {
		taken.batches, taken.next.Offset = head.batches[:size], next
		head.batches, head.from = head.batches[size:], next
		head.response.users++
	} else {
		c.queue = slices.Delete(c.queue, 0, 1)
	}
	if len(c.queue) > 0 {
		s.ready = append(s.ready, c)
	}
	s.standby.queued -= int64(len(taken.batches))
	return taken, nil
}

// cut returns the size of the first chunk of batches, and the offset after it.
func cut(batches []byte, expansion int) (size int, next int64) {
	for bytes, messages := 0, 0; size < len(batches) && bytes < chunkBytes && messages < chunkMessages; {
		b := firstBatch(batches[size:])
		size, next, messages = size+len(b), b.lastOffset()+1, messages+b.count()
		if b.codec() == uncompressed {
			bytes += len(b)
		} else {
			bytes += len(b) * expansion
		}
	}
	return size, next
}

// advance moves a cursor to next, and queues seg as what lies before that.
func (s *session) advance(c *cursor, next int64, seg segment) {
	seg.from, seg.next = c.offset, source.Position{Offset: next, State: c.state.String()}
	c.offset, c.moved = next, true
	s.lock.Lock()
	defer s.lock.Unlock()
	if seg.response != nil {
		seg.response.users++
	}
	if len(c.queue) == 0 {
		s.ready = append(s.ready, c)
	}
	c.queue = append(c.queue, seg)
	s.standby.queued += int64(len(seg.batches))
	s.filled.Broadcast()
}

// hold counts a buffer against the read-ahead until its last user releases it.
func (s *session) hold(broker string, buffer []byte) *response {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.held[broker] += int64(cap(buffer))
	s.heldAll += int64(cap(buffer))
	return &response{buffer: buffer, broker: broker, users: 1}
}

func (s *session) release(r *response) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.releaseLocked(r)
}

func (s *session) releaseLocked(r *response) {
	if r == nil {
		return
	}
	if r.users--; r.users == 0 {
		s.held[r.broker] -= int64(cap(r.buffer))
		s.heldAll -= int64(cap(r.buffer))
		recycle(r.buffer)
		s.drained.Broadcast()
	}
}
