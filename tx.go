package hivepipe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage"
)

// ErrTxDone is returned by a transaction that has been committed or rolled back.
var ErrTxDone = errors.New("hivepipe: the transaction has ended")

// ErrUnfinished is wrapped by the error of a batch whose rows are committed,
// but whose files or partitions do not all show yet. Whoever opens the table
// next finishes that. Writing the batch again would double its rows.
var ErrUnfinished = errors.New("the rows are committed")

// batchRetries is how long a batch tries to get past trouble. Unlike a stream
// it has a caller who is waiting.
var batchRetries = retry.Policy{Attempts: 12}

// Tx is a set of batch writes that nobody sees until Commit. A crash before
// that leaves the tables as they were, and one during it is finished by whoever
// opens a table next. Each table commits all or nothing; several commit one
// after another. It is safe for concurrent use, one call at a time.
type Tx struct {
	mu     sync.Mutex
	tables []*txTable
	done   bool
}

// txTable is what a transaction has staged for one table.
type txTable struct {
	target *target // of the first write, whose commit options count
	writer *commit.Writer
	commit.Checkpoint
	counts    commit.Counts
	committed bool
}

// Begin starts a transaction. End it with Commit or Rollback.
func Begin() *Tx { return new(Tx) }

// Write reads the pipeline's source to its end, and stages the rows for its
// table. No positions are kept, so a Kafka source needs a Stop. If Write fails
// it has added nothing, and the transaction can go on.
func (tx *Tx) Write(ctx context.Context, p *Pipeline) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.done {
		return ErrTxDone
	}
	j, err := p.resolve(true)
	if err != nil {
		return err
	}
	t, err := j.openBatch(ctx, &p.monitor)
	if err != nil {
		return err
	}
	defer t.close()
	return tx.write(ctx, t)
}

func (j *job) openBatch(ctx context.Context, m *monitor) (t *target, err error) {
	err = j.persist(ctx, m, func() error { t, err = j.openTarget(ctx, m, false, nil); return err })
	return t, err
}

// persist repeats a step of a batch while its trouble may pass.
func (j *job) persist(ctx context.Context, m *monitor, step func() error) error {
	return retry.Do(ctx, batchRetries, func(err error) bool {
		if ctx.Err() != nil || !commit.Transient(err) {
			return false
		}
		m.retrying(ctx, j, err)
		return true
	}, step)
}

// writeAlone writes a target in a transaction of its own. If the rows take
// the place of dead letters, replayed returns their files.
func (t *target) writeAlone(ctx context.Context, replayed func() []string) error {
	tx := Begin()
	defer tx.Rollback(ctx)
	if err := tx.write(ctx, t); err != nil {
		return err
	}
	if replayed != nil {
		tx.tables[0].Replayed = replayed()
	}
	return tx.Commit(ctx)
}

func (tx *Tx) write(ctx context.Context, t *target) error {
	def := t.table.Definition()
	if t.reader.Mode() == source.Unbounded {
		return fmt.Errorf("the source never ends, so it cannot overwrite %s or be written in a transaction", def.FullName())
	}
	table, err := tx.join(ctx, t)
	if err != nil {
		return err
	}
	var files []commit.File
	var counts commit.Counts
	if err := t.persist(ctx, t.monitor, func() error { files, counts, err = t.stage(ctx, table.writer); return err }); err != nil {
		return err
	}
	if t.overwrite {
		table.replace(t.emptied, files)
	}
	table.Files = append(table.Files, files...)
	table.counts.Add(counts)
	return nil
}

// join returns the transaction's part for a target's table, claiming it at first.
func (tx *Tx) join(ctx context.Context, t *target) (*txTable, error) {
	def := t.table.Definition()
	for _, table := range tx.tables {
		if first := table.target.table.Definition(); storage.Same(first.Location, def.Location) {
			if table.committed || !first.Schema().Equal(def.Schema()) {
				return nil, fmt.Errorf("%s was altered or committed since the transaction first wrote it", def.FullName())
			}
			if zone := table.target.table.Zone(); zone.String() != t.table.Zone().String() {
				return nil, fmt.Errorf("the transaction writes %s in zone %s, not %s", def.FullName(), zone, t.table.Zone())
			}
			return table, nil
		}
	}
	table := &txTable{target: t}
	if err := t.persist(ctx, t.monitor, func() (err error) {
		if t.replays {
			table.writer, err = t.table.BeginReplay(ctx, t.name, t.eventTime)
		} else {
			table.writer, err = t.table.Begin(ctx)
		}
		return err
	}); err != nil {
		return nil, err
	}
	tx.tables = append(tx.tables, table)
	return table, nil
}

// stage reads the whole source, from its start, into staged files.
func (t *target) stage(ctx context.Context, w *commit.Writer) (files []commit.File, counts commit.Counts, _ error) {
	splits, err := t.reader.Splits(ctx)
	if err == nil {
		err = t.reader.Assign(ctx, splits)
	}
	if err != nil {
		return nil, counts, err
	}
	passage, out, err := t.writeTo(ctx, w)
	if err != nil {
		return nil, counts, err
	}
	defer out.Close()
	for ended := false; !ended; {
		pump := passage.start(ctx, out.Crowded)
		<-pump.done
		if ended, err = pump.stop(); err != nil || ctx.Err() != nil {
			return nil, counts, errors.Join(ctx.Err(), err)
		}
		more, err := out.Flush()
		if err != nil {
			return nil, counts, err
		}
		files = append(files, more...)
	}
	_, counts = passage.take()
	return files, counts, nil
}

// replace notes that files overwrite their partitions, and the emptied ones,
// also where the transaction itself has written.
func (table *txTable) replace(emptied [][]string, files []commit.File) {
	replaced := map[string]bool{}
	for _, f := range files {
		if !f.HoldsDeadLetters() {
			emptied = append(emptied, f.Partition)
		}
	}
	key := func(values []string) string { return fmt.Sprintf("%q", values) }
	table.Overwrite = slices.Concat(table.Overwrite, emptied)
	slices.SortFunc(table.Overwrite, slices.Compare)
	table.Overwrite = slices.CompactFunc(table.Overwrite, slices.Equal)
	for _, values := range emptied {
		replaced[key(values)] = true
	}
	table.Files = slices.DeleteFunc(table.Files, func(f commit.File) bool { return !f.HoldsDeadLetters() && replaced[key(f.Partition)] })
}

// Commit publishes what was written, and runs the tables' policies. After an
// error that wraps commit.ErrUnknown, call it again: no row is doubled.
func (tx *Tx) Commit(ctx context.Context) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.done {
		return ErrTxDone
	}
	var errs []error
	var committed []string
	for _, table := range tx.tables {
		if err := table.commit(ctx); err != nil && committed != nil {
			return fmt.Errorf("committed to %s, but not to the other tables: %w", strings.Join(committed, ", "), err)
		} else if err != nil {
			return err
		}
		committed = append(committed, table.target.job.table)
	}
	tx.done = true
	for _, table := range tx.tables {
		t := table.target
		if err := t.persist(ctx, t.monitor, func() error {
			report, err := table.writer.Finish(ctx, nil)
			t.monitor.completed(ctx, t.job, report, err)
			return err
		}); err != nil {
			errs = append(errs, fmt.Errorf("%w to %s, and whoever opens it next will finish publishing them: %w", ErrUnfinished, t.job.table, err))
		}
	}
	return errors.Join(errs...)
}

func (table *txTable) commit(ctx context.Context) error {
	if table.committed {
		return nil
	}
	t, began := table.target, time.Now()
	var receipt commit.Receipt
	var unknown bool
	err := t.persist(ctx, t.monitor, func() (err error) {
		receipt, err = table.writer.Commit(ctx, table.Checkpoint)
		unknown = unknown || errors.Is(err, commit.ErrUnknown)
		return err
	})
	if table.committed = err == nil; table.committed {
		t.monitor.committed(ctx, t.job, receipt, table.Files, table.counts, time.Since(began))
	} else if unknown && !errors.Is(err, commit.ErrFenced) && !errors.Is(err, commit.ErrUnknown) {
		err = fmt.Errorf("%w: %w", commit.ErrUnknown, err)
	}
	return err
}

// Rollback discards what has not been committed, even if ctx is done. After
// Commit it does nothing, so it can be deferred. Staged files that it fails to
// remove are invisible, and a later writer removes them.
func (tx *Tx) Rollback(ctx context.Context) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.done {
		return
	}
	tx.done = true
	for _, table := range tx.tables {
		table.target.release(ctx, table.writer)
	}
}
