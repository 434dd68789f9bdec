package transform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/source"
)

// load reads the table and, if all goes well, puts it in place of the old one.
func (j *join) load(ctx context.Context) (err error) {
	reader, err := j.Table.Open(ctx, source.Options{Env: j.env.Env, Logger: j.env.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	if reader.Mode() == source.Unbounded {
		return errors.New("the table is a source that never ends")
	}
	var steps []Transform
	if j.Prepare != nil {
		steps = append(steps, j.Prepare)
	}
	if j.plan != nil { // the table may have gained columns
		steps = append(steps, Conform(j.plan.table))
	}
	prepare, err := Chain(steps...).Open(ctx, reader.Schema(), j.env)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, prepare.Close()) }()
	if j.plan == nil {
		if j.plan, err = j.newPlan(prepare.Schema()); err != nil {
			return err
		}
	}
	loader, err := j.newLoader(ctx)
	if err != nil {
		return err
	}
	defer loader.release()
	if err := readAll(ctx, reader, prepare, loader.add); err != nil {
		return err
	}
	table, err := loader.finish()
	if err != nil {
		return err
	}
	j.table.Store(table)
	j.env.Logger.Debug("lookup table loaded", "rows", loader.rows, "bytes", loader.size)
	return nil
}

// readAll lends do every batch of a source, after a step.
func readAll(ctx context.Context, reader source.Reader, step Step, do func(context.Context, arrow.RecordBatch) error) error {
	splits, err := reader.Splits(ctx)
	if err != nil {
		return err
	}
	handle := func(batch source.Batch) error {
		defer batch.Release()
		for _, reject := range batch.Rejects {
			if !reject.Cause.Ignored {
				return &reject
			}
		}
		if batch.Rows == nil {
			return nil
		}
		rows, err := step.Apply(ctx, batch.Rows)
		if err != nil {
			return err
		}
		defer rows.Release()
		return do(ctx, rows)
	}
	for err = reader.Assign(ctx, splits); err == nil; {
		var batch source.Batch
		if batch, err = reader.Read(ctx); err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken read
			return nil
		} else if err == nil {
			err = handle(batch)
		}
	}
	return err
}

// loader gathers the columns that the result shows, and the keys.
type loader struct {
	*join
	project Step
	// keyAt has the place of each key among the projected columns. One that is
	// also shown is held once.
	keyAt      []int
	batches    []arrow.RecordBatch
	rows, size int64
}

func (j *join) newLoader(ctx context.Context) (*loader, error) {
	var exprs []Expr
	columns, at := allColumns(j.plan.table), map[int]int{}
	for k, i := range j.plan.shown {
		exprs, at[i+1] = append(exprs, columns[i]), k
	}
	keys, err := newPrograms(j.plan.table, j.env, j.plan.tableKeys...)
	if err != nil {
		return nil, err
	}
	l := &loader{join: j}
	for k, key := range j.plan.tableKeys {
		place, shown := at[keys.columns[k]]
		if !shown {
			place, exprs = len(exprs), append(exprs, key)
		}
		l.keyAt = append(l.keyAt, place)
	}
	l.project, err = Select(exprs...).Open(ctx, j.plan.table, j.env)
	return l, err
}

func (l *loader) add(ctx context.Context, batch arrow.RecordBatch) error {
	batch, err := l.project.Apply(ctx, batch)
	if err != nil {
		return err
	}
	l.batches = append(l.batches, batch)
	l.rows, l.size = l.rows+batch.NumRows(), l.size+column.Size(batch)
	if l.size+8*slotCount(l.rows)+4*l.rows > l.MemoryLimit || l.rows > maxTableRows {
		return fmt.Errorf("%w: its first %d rows exceed the MemoryLimit of %d bytes; raise that, or drop rows or columns with Prepare",
			ErrTableTooLarge, l.rows, l.MemoryLimit)
	}
	return nil
}

func (l *loader) release() { releaseAll(l.batches) }

func (l *loader) finish() (*lookupTable, error) {
	schema, heap := l.project.Schema(), memory.NewGoAllocator()
	columns := make([]arrow.Array, len(schema))
	for i, c := range schema {
		parts := []arrow.Array{column.Nulls(heap, c.Type, 0)}
		for _, batch := range l.batches {
			parts = append(parts, batch.Column(i))
		}
		var err error
		if columns[i], err = array.Concatenate(parts, heap); err != nil {
			return nil, fmt.Errorf("%w: column %s: %w", ErrTableTooLarge, c.Name, err)
		}
	}
	t := &lookupTable{columns: slices.Clone(columns[:len(l.plan.shown)]), loaded: l.env.Now(), rowSize: l.size / max(l.rows, 1)}
	var types []catalog.Type
	for _, at := range l.keyAt {
		t.keys, types = append(t.keys, columns[at]), append(types, schema[at].Type)
	}
	t.index(types, int(l.rows))
	t.encode(l.plan.shownSchema, int(l.rows))
	return t, nil
}
