package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/source"
)

// DefaultPipeline is the name of a pipeline that is given none.
const DefaultPipeline = "default"

// Claim describes the work of one instance of a pipeline.
type Claim struct {
	// Pipeline keeps apart the positions of jobs that write one table from the
	// same splits. Empty means [DefaultPipeline].
	Pipeline string
	// Splits are all that the source has, from Reader.Splits.
	Splits []source.Split
	// Share is the part that this instance reads. Nil means all.
	Share *source.Share
	// Mode is the source's. For a OneShot source use [Table.Begin].
	Mode source.Mode
	// EventTime is that of the rows, if they have one.
	EventTime source.EventTime
	// Interval is about how often Complete will be called.
	Interval time.Duration
}

// Writer stages and commits files under one claim. Its methods are safe for
// concurrent use, but checkpoints are committed one at a time and in order.
type Writer struct {
	table     *Table
	claim     int64
	pipeline  string // empty for a batch
	mode      source.Mode
	eventTime source.EventTime
	interval  time.Duration
	splits    []source.Split
	replays   *Writer // plans for the pipeline whose dead letters a batch holds

	mu      sync.Mutex
	files   int64     // how many were staged
	offered int64     // above the number of every file that Commit was given
	renewed time.Time // when the journal last heard of the claim
	expired time.Time // when dead letters were last expired
}

// Claim takes over splits, fencing whoever read them before.
func (t *Table) Claim(ctx context.Context, c Claim) (*Writer, error) {
	w := &Writer{table: t, pipeline: cmp.Or(c.Pipeline, DefaultPipeline), mode: c.Mode, eventTime: c.EventTime, interval: c.Interval}
	take := journal.Takeover{Pipeline: w.pipeline, Splits: c.Splits}
	switch kind := t.opts.Trigger.kind; {
	case c.Mode == source.OneShot:
		return nil, errors.New("a one-shot source keeps no positions: write it with Begin")
	case c.EventTime.Column != "":
		take.IdleAfter = t.opts.IdleTimeout
	case c.Mode == source.Unbounded && (kind == partitionStart || kind == partitionEnd) && len(t.def.PartitionKeys) > 0:
		return nil, fmt.Errorf("table %s commits partitions by the watermark, but the pipeline has no event time", t.def.FullName())
	}
	for _, split := range c.Splits {
		if c.Share == nil || slices.Contains(c.Share.Splits, split.ID) {
			w.splits, take.Own = append(w.splits, split), append(take.Own, split.ID)
		}
	}
	err := w.start(ctx, func(s *journal.State) error {
		s.Claim(take)
		w.replan(s)
		for i, split := range w.splits {
			w.splits[i].Position = s.Split(w.pipeline, split.ID).Position
		}
		return t.pinZone(s, len(t.def.PartitionKeys) > 0)
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Begin starts a batch: a writer that commits once, and keeps no positions.
func (t *Table) Begin(ctx context.Context) (*Writer, error) {
	w := &Writer{table: t, mode: source.OneShot}
	if err := w.start(ctx, func(s *journal.State) error {
		s.Claim(journal.Takeover{})
		return t.pinZone(s, len(t.opts.Scheme) > 0)
	}); err != nil {
		return nil, err
	}
	return w, nil
}

// BeginReplay is [Table.Begin] for rows that a pipeline had set aside. Their
// partitions wait for the table's watermark as that pipeline's own do.
func (t *Table) BeginReplay(ctx context.Context, pipeline string, eventTime source.EventTime) (*Writer, error) {
	w, err := t.Begin(ctx)
	if err == nil {
		w.replays = &Writer{table: t, pipeline: cmp.Or(pipeline, DefaultPipeline), eventTime: eventTime}
	}
	return w, err
}

func (w *Writer) start(ctx context.Context, claim func(*journal.State) error) error {
	head, err := w.table.log.Update(ctx, func(s *journal.State) error {
		if err := w.table.adoptFormat(ctx, s); err != nil {
			return err
		}
		return claim(s)
	})
	if err != nil {
		return fmt.Errorf("claim table %s: %w", w.table.def.FullName(), err)
	}
	w.claim, w.renewed = head.Seq, head.Time
	return nil
}

func (w *Writer) batch() bool { return w.pipeline == "" }

// Table returns the table that w writes.
func (w *Writer) Table() *Table { return w.table }

// Splits returns the splits that w owns, at the positions to read from.
func (w *Writer) Splits() []source.Split { return slices.Clone(w.splits) }

// Close gives up the claim, and removes the files that were staged but not
// committed. For a batch that has not committed it is a rollback. If it fails
// or is never called, a later writer cleans up. It is safe to call twice.
func (w *Writer) Close(ctx context.Context) error {
	err := w.table.log.Close(ctx, w.claim)
	if err != nil {
		// The files may be what fills the disk. Those that Commit never saw are in no entry.
		w.mu.Lock()
		defer w.mu.Unlock()
		for n := w.offered; n < w.files && w.table.fs.RemoveAll(ctx, w.table.log.Staged(w.claim, n)) == nil; {
			n++
		}
	}
	return err
}

// due reports whether period has passed since *last, and if so starts it again.
func (w *Writer) due(last *time.Time, period time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := w.table.opts.Now()
	if now.Sub(*last) < period {
		return false
	}
	*last = now
	return true
}
