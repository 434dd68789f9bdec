package source

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
)

// Sizes of the batches that are made of values in memory.
const (
	batchRows  = 8192
	batchBytes = 8 << 20
)

// opener is a function that is a Source.
type opener func(ctx context.Context, opts Options) (Reader, error)

func (f opener) Open(ctx context.Context, opts Options) (Reader, error) { return f(ctx, opts) }

// Cursor is a run of records that is read from its start to its end. It is the
// easy way to write a [OneShot] source: see [NewCursorReader].
type Cursor interface {
	// Next returns the Rows and Rejects of some records, each of which is one
	// or the other, or io.EOF. The rejects' offsets count records from 0. If
	// ctx ends, Next returns what it has taken so far, or else ctx's error.
	Next(ctx context.Context) (Batch, error)
	// Rewind goes back to the start, or fails if that cannot be done. It is
	// called only after Next, when a pipeline has to start over.
	Rewind(ctx context.Context) error
	Close() error
}

// NewCursorReader returns a [OneShot] reader of one split, which has that ID
// and the cursor's records. It calls the cursor from one goroutine at a time,
// and closes it.
func NewCursorReader(split string, schema catalog.Schema, cursor Cursor) Reader {
	return &cursorReader{split: split, schema: schema, cursor: cursor}
}

type cursorReader struct {
	split  string
	schema catalog.Schema

	mu                        sync.Mutex
	cursor                    Cursor
	offset                    int64
	err                       error
	started, assigned, closed bool
}

func (r *cursorReader) Schema() catalog.Schema { return r.schema }

func (*cursorReader) Mode() Mode { return OneShot }

func (r *cursorReader) Splits(context.Context) ([]Split, error) {
	return []Split{{ID: r.split, End: UnknownEnd}}, nil
}

func (r *cursorReader) Assign(ctx context.Context, splits []Split) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assigned = false
	switch {
	case len(splits) == 0:
		return nil
	case len(splits) > 1 || splits[0].ID != r.split || splits[0].Position.Offset != 0:
		return errors.New("source " + r.split + " has one split, which is read only from its start")
	case r.started:
		if err := r.cursor.Rewind(ctx); err != nil {
			return err
		}
	}
	r.offset, r.err, r.started, r.assigned = 0, nil, false, true
	return nil
}

func (r *cursorReader) Read(ctx context.Context) (Batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return Batch{}, ctx.Err()
	case r.err != nil:
		return Batch{}, r.err
	case !r.assigned || r.closed:
		return Batch{}, io.EOF
	}
	r.started = true
	batch, err := r.cursor.Next(ctx)
	if err != nil {
		// Another goroutine's Read must not take a failed cursor for one that has ended.
		if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
			r.err = err
		}
		return Batch{}, err
	}
	first := r.offset
	if r.offset += int64(len(batch.Rejects)); batch.Rows != nil {
		r.offset += batch.Rows.NumRows()
	}
	batch.Split, batch.Next = r.split, Position{Offset: r.offset}
	batch.Offsets = offsetsOf(batch.Rows, batch.Rejects, first)
	return batch, nil
}

// offsetsOf numbers the rows from first on, passing over the rejects.
func offsetsOf(rows arrow.RecordBatch, rejects []Reject, first int64) []int64 {
	if rows == nil {
		return nil
	}
	offsets := make([]int64, rows.NumRows())
	for i := range offsets {
		for ; len(rejects) > 0 && rejects[0].Record.Offset == first; first++ {
			rejects = rejects[1:]
		}
		offsets[i] = first
		first++
	}
	return offsets
}

func (r *cursorReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	return r.cursor.Close()
}
