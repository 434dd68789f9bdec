package hivepipe

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/structs"
	"github.com/hivepipe/hivepipe/source"
)

// Reader reads a pipeline's rows, with no table to write. It keeps no
// positions and joins no group. One goroutine uses it at a time.
type Reader struct {
	run   *run
	flow  *flow
	close func() error
}

// Open opens the pipeline's source and transforms, which checks them and tells
// the schema, and reads nothing yet. The source needs a schema of its own.
func (p *Pipeline) Open(ctx context.Context) (*Reader, error) { return p.open(ctx, nil) }

func (p *Pipeline) open(ctx context.Context, suggested catalog.Schema) (*Reader, error) {
	j, err := p.resolve(false)
	if err != nil {
		return nil, err
	}
	r := &Reader{run: &run{job: &j, monitor: &p.monitor}}
	err = j.persist(ctx, &p.monitor, func() error {
		r.flow, err = j.openFlow(ctx, source.Options{Env: format.Env{Zone: j.zone}, Schema: suggested}, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	// No watermark is wanted, and half a batch's would come with no position.
	r.flow.timeAt = -1
	r.close = sync.OnceValue(r.flow.closeAll)
	return r, nil
}

// Schema returns the columns of the batches.
func (r *Reader) Schema() catalog.Schema { return r.flow.after.Schema() }

// Zone returns the zone of the timestamps: the pipeline's, or else that of the
// table which it reads, or else nil for UTC.
func (r *Reader) Zone() *time.Location { return r.flow.env.Zone }

// Mode returns the source's, which says whether the batches end.
func (r *Reader) Mode() source.Mode { return r.flow.reader.Mode() }

// Close closes the source and the transforms. It is safe to call twice.
func (r *Reader) Close() error { return r.close() }

var errBreak = errors.New("the loop was left")

// Batches yields the rows, those of each split in order, until the source ends.
// A batch is valid until the next is asked for: Retain it to keep it. When ctx
// is done, ctx's error comes last.
func (r *Reader) Batches(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		f := r.flow
		c := &cursor{run: r.run, positions: map[string]source.Position{}, passage: f.into(func(batch arrow.RecordBatch) error {
			if !yield(batch, nil) {
				return errBreak
			}
			return nil
		}, func(letter commit.DeadLetter) error {
			f.logger.WarnContext(ctx, "bad record", "split", letter.Split, "offset", letter.Record.Offset,
				"field", letter.Field, "cause", letter.Cause, "kept", letter.Kept)
			return nil
		})}
		if err := c.follow(ctx); err != nil && !errors.Is(err, errBreak) {
			yield(nil, err)
		}
	}
}

// cursor keeps a Reader's positions in memory.
type cursor struct {
	run       *run
	passage   *passage
	positions map[string]source.Position
	families  []string
	assigned  bool
}

// follow reads until the source ends, looking for new splits at each checkpoint.
func (c *cursor) follow(ctx context.Context) error {
	for {
		ended, err := false, c.assign(ctx)
		if err == nil {
			ended, err = c.read(ctx)
		}
		progress, counts := c.passage.take()
		for id, p := range progress {
			c.positions[id] = p.Position
		}
		c.run.monitor.update(func(i *commit.Instance) { i.Add(counts) })
		if c.run.acknowledge {
			c.passage.tellSource(context.WithoutCancel(ctx), progress)
		}
		if err != nil && c.passage.reader.Mode() != source.OneShot && !errors.Is(err, errBreak) {
			c.assigned, err = false, c.run.backOff(ctx, err)
		}
		if ended || err != nil {
			return err
		}
	}
}

func (c *cursor) assign(ctx context.Context) error {
	reader := c.passage.reader
	if c.assigned && reader.Mode() != source.Unbounded {
		return nil
	}
	splits, err := reader.Splits(ctx)
	if err != nil {
		return err
	}
	seen := c.families
	for i, split := range splits {
		if _, known := c.positions[split.ID]; !known {
			c.positions[split.ID], c.assigned = split.Start(seen), false
		}
		if splits[i].Position = c.positions[split.ID]; !slices.Contains(c.families, split.Family) {
			c.families = append(slices.Clip(c.families), split.Family)
		}
	}
	if !c.assigned {
		err = reader.Assign(ctx, splits)
		c.assigned = err == nil
	}
	return err
}

// read reads for one checkpoint interval.
func (c *cursor) read(ctx context.Context) (ended bool, _ error) {
	reading, cancel := context.WithTimeout(ctx, c.run.interval)
	defer cancel()
	for reading.Err() == nil {
		b, err := c.passage.reader.Read(reading)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return true, nil
		} else if err != nil && errors.Is(err, reading.Err()) {
			break
		} else if err == nil {
			err = c.passage.pass(ctx, b)
		}
		if err != nil {
			return false, err
		}
		c.run.backoff.Reset()
	}
	return false, ctx.Err()
}

// each opens the pipeline and passes its batches to use.
func (p *Pipeline) each(ctx context.Context, suggested catalog.Schema, use func(*Reader, arrow.RecordBatch) error) error {
	r, err := p.open(ctx, suggested)
	if err != nil {
		return err
	}
	defer r.Close()
	for batch, err := range r.Batches(ctx) {
		if err == nil {
			err = use(r, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Batches opens the pipeline, yields what [Reader.Batches] does, and closes it.
func (p *Pipeline) Batches(ctx context.Context) iter.Seq2[arrow.RecordBatch, error] {
	return items(ctx, p, nil, func(_ *Reader, batch arrow.RecordBatch) ([]arrow.RecordBatch, error) {
		return []arrow.RecordBatch{batch}, nil
	})
}

// Rows yields a pipeline's rows as structs, as source.Structs maps them. A
// source that has no schema of its own takes T's.
func Rows[T any](ctx context.Context, p *Pipeline) iter.Seq2[T, error] {
	var suggested catalog.Schema
	if e, err := structs.NewEncoder[T](nil, format.Env{}); err == nil { // otherwise Structs says what is wrong with T
		suggested = e.Schema()
	}
	return items(ctx, p, suggested, func(r *Reader, batch arrow.RecordBatch) ([]T, error) {
		return source.Structs[T](r.Schema(), batch, r.Zone())
	})
}

func items[T any](ctx context.Context, p *Pipeline, suggested catalog.Schema, of func(*Reader, arrow.RecordBatch) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := p.each(ctx, suggested, func(r *Reader, batch arrow.RecordBatch) error {
			all, err := of(r, batch)
			for _, item := range all {
				if !yield(item, nil) {
					return errBreak
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, errBreak) {
			var zero T
			yield(zero, err)
		}
	}
}

// Print writes the pipeline's rows to w, each as a line of JSON.
func (p *Pipeline) Print(ctx context.Context, w io.Writer) error {
	var lines []byte
	return p.each(ctx, nil, func(r *Reader, batch arrow.RecordBatch) error {
		lines = lines[:0]
		for i := range int(batch.NumRows()) {
			lines = append(literal.AppendRow(lines, r.Schema(), batch, i), '\n')
		}
		_, err := w.Write(lines)
		return err
	})
}
