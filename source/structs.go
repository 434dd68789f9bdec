package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/structs"
)

// Slice is a [OneShot] source of structs, or of pointers to them, which must
// not change while it is read. The [manual] says how fields map to columns. A
// row with a value that Hive cannot hold is a bad record, whose offset is its
// index.
//
// [manual]: https://github.com/hivepipe/hivepipe/blob/main/docs/transforms.md
func Slice[T any](rows []T) Source {
	return opener(func(_ context.Context, opts Options) (Reader, error) {
		batcher, err := newBatcher[T]("slice", opts)
		if err != nil {
			return nil, err
		}
		return NewCursorReader("slice", batcher.Schema(), &sliceCursor[T]{batcher: batcher, rows: rows}), nil
	})
}

type sliceCursor[T any] struct {
	*batcher[T]
	rows []T
	next int
}

func (c *sliceCursor[T]) Next(context.Context) (Batch, error) {
	if c.next == len(c.rows) {
		return Batch{}, io.EOF
	}
	for ; c.next < len(c.rows) && !c.full(); c.next++ {
		c.add(c.rows[c.next], int64(c.next))
	}
	return c.flush(), nil
}

func (c *sliceCursor[T]) Rewind(context.Context) error {
	c.next = 0
	return nil
}

func (*sliceCursor[T]) Close() error { return nil }

// Seq is [Slice] for rows that need not all be in memory. An error from the
// iterator ends the read, and so does a pipeline that has to start over, as an
// iterator may not be good for a second pass. Each Open ranges over it anew.
// Reading cannot be cancelled while the iterator blocks.
func Seq[T any](rows iter.Seq2[T, error]) Source {
	return opener(func(_ context.Context, opts Options) (Reader, error) {
		batcher, err := newBatcher[T]("iterator", opts)
		if err != nil {
			return nil, err
		}
		return NewCursorReader("iterator", batcher.Schema(), newPullCursor(func(c *pullCursor) error {
			defer batcher.Release()
			var offset int64
			for row, err := range rows {
				if err != nil {
					return err
				}
				batcher.add(row, offset)
				if offset++; (batcher.full() || c.cancelled()) && !c.yield(batcher.flush()) {
					return nil
				}
			}
			if batcher.records > 0 {
				c.yield(batcher.flush())
			}
			return nil
		})), nil
	})
}

// pullCursor runs a function that yields batches as a coroutine, switching
// to it once for each batch and not for each row.
type pullCursor struct {
	yield func(Batch) bool
	next  func() (Batch, bool)
	stop  func()
	done  <-chan struct{} // of the current Next
	err   error
}

func newPullCursor(run func(c *pullCursor) error) *pullCursor {
	c := &pullCursor{}
	c.next, c.stop = iter.Pull(func(yield func(Batch) bool) {
		c.yield = yield
		c.err = run(c)
	})
	return c
}

func (c *pullCursor) cancelled() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *pullCursor) Next(ctx context.Context) (Batch, error) {
	c.done = ctx.Done()
	batch, ok := c.next()
	switch {
	case ok:
		return batch, nil
	case errors.Is(c.err, io.EOF): // it must not pass for the end of the rows
		return Batch{}, fmt.Errorf("iterator: %s: %w", c.err.Error(), io.ErrUnexpectedEOF)
	case c.err != nil:
		return Batch{}, fmt.Errorf("iterator: %w", c.err)
	}
	return Batch{}, io.EOF
}

func (*pullCursor) Rewind(context.Context) error {
	return errors.New("an iterator cannot be read again from its start")
}

func (c *pullCursor) Close() error {
	c.stop()
	return nil
}

// batcher gathers structs into a batch, and those at fault into its rejects.
type batcher[T any] struct {
	*structs.Encoder[T]
	place   string
	records int
	rejects []Reject
}

func newBatcher[T any](place string, opts Options) (*batcher[T], error) {
	encoder, err := structs.NewEncoder[T](opts.Schema, opts.Env)
	if err != nil {
		return nil, fmt.Errorf("%s source: %w", place, err)
	}
	return &batcher[T]{Encoder: encoder, place: place}, nil
}

func (b *batcher[T]) add(row T, offset int64) {
	b.records++
	if err := b.Append(row); err != nil {
		cause, _ := errors.AsType[*format.RecordError](err)
		record := Record{Offset: offset, Value: fmt.Appendf(nil, "%+v", row)}
		b.rejects = append(b.rejects, Reject{Place: b.place, Record: record, Cause: cause})
	}
}

func (b *batcher[T]) full() bool {
	return b.records >= batchRows || b.records%16 == 15 && b.Memory() >= batchBytes
}

func (b *batcher[T]) flush() Batch {
	batch := Batch{Rejects: b.rejects}
	if b.records > len(b.rejects) {
		batch.Rows, batch.Zoned = b.Flush(), b.Zoned()
	}
	b.Release()
	b.records, b.rejects = 0, nil
	return batch
}

// Structs returns the rows of a batch that has that schema, as structs or
// pointers to them which share no memory with it. Timestamps are read on the
// clocks of zone, or of UTC if it is nil. A value that does not fit its field
// gives the rows before it and a *format.RecordError.
func Structs[T any](schema catalog.Schema, batch arrow.RecordBatch, zone *time.Location) ([]T, error) {
	decoder, err := structs.NewDecoder[T](schema, zone)
	if err != nil || batch == nil {
		return nil, err
	}
	return decoder.Append(nil, batch)
}
