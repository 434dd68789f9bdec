package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/once"
	"github.com/hivepipe/hivepipe/source"
)

// attempt takes batches through a flow into an output, and accounts for every record.
type attempt struct {
	*flow
	assignment
	out     output
	work    context.Context
	abandon context.CancelFunc
	tracker source.Tracker
	passed  passed
	load    load

	ended   atomic.Bool // the source has
	restart bool        // the next checkpoint is the last

	matched atomic.Bool    // a message has had a field with a column
	proven  bool           // the job's rows have passed checkFit
	held    []source.Batch // what a read has yet to hand over

	mu  sync.Mutex
	err error
	tally
	// filled holds the inferred columns that have had a value, and stored
	// whether any row has come out of the steps.
	filled map[int]bool
	stored bool
	// needed is the source's schema as the messages would have it, once they have outgrown it.
	needed catalog.Schema
	// uncommitted counts the records read since the last commit. If rereading is
	// not zero, a checkpoint is due when they come to that.
	uncommitted, rereading int64
}

// tally is what has passed since the last checkpoint.
type tally struct {
	counts  commit.Counts
	letters letterTally
	fit     fitTally
}

func (c *Core) newAttempt() *attempt {
	f := c.out.source()
	a := &attempt{flow: f, out: c.out, filled: map[int]bool{}, rereading: c.rereading}
	c.rereading = 0
	// The reads of other sources may be slow calls, which gain from being made side by side.
	if c.traits.periodic && f.can.CatchUp != nil {
		a.load.allowed = allowance(c.Interval)
	}
	a.work, a.abandon = context.WithCancel(c.work)
	a.tracker.Zone, a.tracker.EventTime = f.eventZone(), f.EventTime
	if f.timeAt >= 0 {
		a.tracker.EventTime.Column = f.before.Schema()[f.timeAt].Name
	}
	return a
}

// fail keeps the first error, or the one that explains it.
func (a *attempt) fail(err error) {
	if err == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil || errors.Is(a.err, errInterrupted) {
		a.err = err
	}
}

func (a *attempt) failure() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

// passing is one batch on its way through an attempt.
type passing struct {
	*attempt
	source.Batch
	ctx     context.Context
	results *once.Results
	own     tally
	emitted bool
}

// pass takes a batch through, and releases it.
func (a *attempt) pass(b source.Batch) error {
	defer b.Release()
	if err := a.checkChanges(b); err != nil {
		return err
	}
	p := &passing{attempt: a, Batch: b}
	p.ctx, p.results = once.Remember(a.work)
	defer p.results.Release()
	p.own.counts = commit.Counts{Skipped: int64(b.Skipped), Lost: b.Lost}
	for _, r := range b.Rejects {
		if err := p.rejectRecord(r); err != nil {
			return err
		}
	}
	if b.Rows != nil && b.Rows.NumRows() > 0 {
		p.own.letters.records += b.Rows.NumRows()
		if _, err := p.passRows(0, b.Rows.NumRows()); err != nil {
			return err
		}
	}
	b.Rejects = nil // each is set aside, so the position may pass them
	a.tracker.Advance(b)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.counts.Add(p.own.counts)
	a.letters.add(p.own.letters)
	a.fit.timed = a.fit.timed || p.own.fit.timed
	a.stored = a.stored || p.emitted
	for _, i := range a.inferred {
		a.filled[i] = a.filled[i] || b.Rows != nil && b.Rows.Column(i).NullN() < b.Rows.Column(i).Len()
	}
	return nil
}

// passRows takes rows from to to-1 of the batch through, and reports whether
// one was at fault. Steps and sinks work on whole columns, so that one is found
// by halving. A user's function for rows is not called again: its results are remembered.
func (p *passing) passRows(from, to int64) (atFault bool, _ error) {
	rows := p.Rows
	if to-from < rows.NumRows() {
		rows = rows.NewSlice(from, to)
		defer rows.Release()
	}
	err := p.apply(rows)
	cause, atFault := errors.AsType[*format.RecordError](err)
	if !atFault {
		p.results.Settle()
		return false, err
	}
	if to-from == 1 {
		p.results.Settle()
		return true, p.rejectRow(rows, from, cause)
	}
	p.results.Retry()
	middle := (from + to) / 2
	inFirst, firstErr := p.passRows(from, middle)
	if firstErr != nil {
		return true, firstErr
	}
	inSecond, secondErr := p.passRows(middle, to)
	if secondErr == nil && !inFirst && !inSecond {
		return true, fmt.Errorf("a batch failed, but none of its rows does alone, so a step gives another result when it sees rows again. "+
			"Keep no state in the function of MapBatches. The cause was: %s", err.Error())
	}
	return true, secondErr
}

func (p *passing) apply(rows arrow.RecordBatch) error {
	timed, err := p.before.Apply(p.ctx, rows)
	if err != nil {
		return stepFailed(err)
	}
	defer timed.Release()
	var times *catalog.TimestampArray
	if p.timeAt >= 0 {
		times = timed.Column(p.timeAt).(*catalog.TimestampArray)
		p.own.fit.timed = p.own.fit.timed || times.NullN() < times.Len()
	}
	if p.screen != nil && timed.NumRows() > 0 {
		if keep, err := p.screen(p.Batch, times); err != nil {
			return err
		} else if !keep {
			p.own.counts.Skipped++
			return nil
		}
	}
	out, err := p.after.Apply(p.ctx, timed)
	if err != nil {
		return stepFailed(err)
	}
	defer out.Release()
	if out.NumRows() > 0 {
		if err := p.out.write(out); err != nil {
			return err
		}
		p.emitted = true
	}
	if times != nil {
		p.own.counts.Ahead += int64(p.tracker.Observe(p.Batch, times, p.now()))
	}
	return nil
}

func stepFailed(err error) error { return fmt.Errorf("transform: %w", err) }

// rejectRecord sets aside a record that could not be read, or not in full.
func (p *passing) rejectRecord(r source.Reject) error {
	anothers, err := p.routing.rulesOutRecord(p.work, p.Split, r.Record)
	switch {
	case err != nil:
		return err
	case anothers && r.Cause.Kept: // the job's filter drops its row
		return nil
	case anothers:
		p.own.counts.Skipped++
		return nil
	case !r.Cause.Kept:
		p.own.letters.records++
	}
	return p.setAside(commit.DeadLetter{Split: p.Split, Record: r.Record}, r)
}

// rejectRow sets aside a row that was read, but failed later. Index is its place in the batch.
func (p *passing) rejectRow(row arrow.RecordBatch, index int64, cause *format.RecordError) error {
	anothers, err := p.routing.rulesOutRow(p.work, row)
	if err != nil {
		return err
	}
	if anothers {
		p.own.counts.Skipped++
		return nil
	}
	reject := source.Reject{Place: "split " + p.Split, Cause: &format.RecordError{Field: cause.Field, Err: cause.Err}}
	if p.Offsets != nil {
		reject.Record.Offset = p.Offsets[index]
	} else {
		reject.Record.Offset = p.Next.Offset - p.Rows.NumRows() + index
	}
	letter := commit.DeadLetter{Split: p.Split, Record: reject.Record, Row: literal.AppendRow(nil, p.reader.Schema(), row, 0)}
	return p.setAside(letter, reject)
}

// setAside makes a dead letter of a record, or else returns why that stops the job.
func (p *passing) setAside(letter commit.DeadLetter, r source.Reject) error {
	if !p.DeadLetters && !r.Cause.Ignored && !r.Cause.Kept {
		return &r
	}
	letter.Time, letter.Kept = p.now().UTC(), r.Cause.Kept
	letter.Field, letter.Cause = r.Cause.Field, fmt.Sprint(r.Cause.Err)
	if p.readBy != nil {
		letter.Backfill = p.readBy(p.Batch)
	}
	p.own.counts.DeadLetters++
	p.own.letters.note(r.Cause)
	p.Monitor.noteLetter(letter)
	tell(p.Hooks.DeadLetter, letter)
	return p.out.reject(letter)
}

// take returns what has passed since the last take, or why it must not be committed.
func (a *attempt) take() (*Checkpoint, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &Checkpoint{Counts: a.counts, letters: a.letters, progress: a.tracker.Take(), fit: a.fit, needed: a.needed, records: a.uncommitted}
	c.Unmatched = a.fit.unmatched
	a.tally = tally{}
	// A misspelt field would be NULL in every row, and a filter on it drop them all.
	for _, i := range a.inferred {
		if a.fresh && c.needed == nil && c.letters.records > c.letters.setAside && !a.stored && !a.filled[i] {
			return c, fmt.Errorf("the steps read a field %s, which no message has had, and keep no row. "+
				"If that is as it should be, list the field in Source.Schema", a.reader.Schema()[i].Name)
		}
	}
	return c, nil
}

// caughtUp reports, once, that the attempt has read again as much as the last one
// had to drop. Committing that at once keeps a job going whose table is often altered.
func (a *attempt) caughtUp() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.rereading == 0 || a.uncommitted < a.rereading {
		return false
	}
	a.rereading = 0
	return true
}

// noteCommitted notes that a checkpoint's records will not be read again.
func (a *attempt) noteCommitted(c *Checkpoint) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.uncommitted -= c.records
}
