package hivepipe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// flow is an open source with its transforms.
type flow struct {
	*job
	reader source.Reader
	env    transform.Env
	// The event time is column timeAt of what before returns, or -1.
	before, after transform.Step
	timeAt        int
}

// openFlow opens the source and the transforms, and then those that last
// returns for their result.
func (j *job) openFlow(ctx context.Context, opts source.Options, last func(catalog.Schema) []transform.Transform) (_ *flow, err error) {
	opts.Allocator, opts.Parallelism, opts.Logger = j.sink.Allocator, j.parallelism, j.logger
	f := &flow{job: j, env: transform.Env{Env: opts.Env, Now: j.now, Logger: j.logger}, timeAt: -1}
	if f.reader, err = j.source.Open(ctx, opts); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	if zoner, ok := f.reader.(source.Zoner); ok && last == nil { // with no table to write, whose zone would govern
		f.env.Zone = zoner.Zone()
	}
	if f.before, err = transform.Chain(j.transforms[:j.timedAfter]...).Open(ctx, f.reader.Schema(), f.env); err != nil {
		return nil, err
	}
	if timed, name := f.before.Schema(), j.eventTime.Column; name != "" {
		if f.timeAt = timed.Index(name); f.timeAt < 0 || timed[f.timeAt].Type.Kind != catalog.Timestamp {
			return nil, fmt.Errorf("the event time %s is not a timestamp column of (%s)", name, timed)
		}
	}
	steps := append(slices.Clone(j.transforms[j.timedAfter:]), deferred(last))
	f.after, err = transform.Chain(steps...).Open(ctx, f.before.Schema(), f.env)
	return f, err
}

// deferred is a transform that is chosen once its input is known.
type deferred func(catalog.Schema) []transform.Transform

func (d deferred) Open(ctx context.Context, in catalog.Schema, env transform.Env) (transform.Step, error) {
	if d == nil {
		return transform.Chain().Open(ctx, in, env)
	}
	return transform.Chain(d(in)...).Open(ctx, in, env)
}

// close is for a caller whose own result matters more.
func (f *flow) close() {
	if err := f.closeAll(); err != nil {
		f.logger.Warn("could not close the source or a transform", "error", err)
	}
}

func (f *flow) closeAll() error {
	err := f.reader.Close()
	for _, step := range []transform.Step{f.before, f.after} {
		if step != nil {
			err = errors.Join(err, step.Close())
		}
	}
	return err
}

// passage takes batches through a flow, and accounts for every record.
type passage struct {
	*flow
	emit    func(arrow.RecordBatch) error
	reject  func(commit.DeadLetter) error
	tracker source.Tracker

	mu     sync.Mutex
	counts commit.Counts
}

func (f *flow) into(emit func(arrow.RecordBatch) error, reject func(commit.DeadLetter) error) *passage {
	p := &passage{flow: f, emit: emit, reject: reject}
	p.tracker.Zone, p.tracker.EventTime = f.env.Zone, f.eventTime
	if f.timeAt >= 0 {
		p.tracker.EventTime.Column = f.before.Schema()[f.timeAt].Name
	}
	return p
}

// pass takes a batch through, and releases it.
func (p *passage) pass(ctx context.Context, b source.Batch) error {
	defer b.Release()
	counts := commit.Counts{Skipped: int64(b.Skipped), Lost: b.Lost}
	for _, r := range b.Rejects {
		letter := commit.DeadLetter{Split: b.Split, Record: r.Record}
		if err := p.setAside(letter, &r, &counts); err != nil {
			return err
		}
	}
	if b.Rows != nil && b.Rows.NumRows() > 0 {
		if err := p.passRows(ctx, b, 0, b.Rows.NumRows(), &counts); err != nil {
			return err
		}
	}
	p.tracker.Advance(b)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.counts.Add(counts)
	return nil
}

// passRows takes rows from to to-1 of a batch through. Transforms and sinks
// work on whole columns, so a row at fault is found by halving.
func (p *passage) passRows(ctx context.Context, b source.Batch, from, to int64, counts *commit.Counts) error {
	rows := b.Rows
	if to-from < rows.NumRows() {
		rows = rows.NewSlice(from, to)
		defer rows.Release()
	}
	err := p.apply(ctx, b, rows, counts)
	cause, atFault := errors.AsType[*format.RecordError](err)
	switch middle := (from + to) / 2; {
	case !atFault:
		return err
	case to-from > 1:
		if err := p.passRows(ctx, b, from, middle, counts); err != nil {
			return err
		}
		return p.passRows(ctx, b, middle, to, counts)
	}
	reject := source.Reject{Place: "split " + b.Split, Cause: &format.RecordError{Field: cause.Field, Err: cause.Err}}
	if b.Offsets != nil {
		reject.Record.Offset = b.Offsets[from]
	} else {
		reject.Record.Offset = b.Next.Offset - b.Rows.NumRows() + from
	}
	row := literal.AppendRow(nil, p.reader.Schema(), rows, 0)
	return p.setAside(commit.DeadLetter{Split: b.Split, Record: reject.Record, Row: row}, &reject, counts)
}

func (p *passage) apply(ctx context.Context, b source.Batch, rows arrow.RecordBatch, counts *commit.Counts) error {
	timed, err := p.before.Apply(ctx, rows)
	if err != nil {
		return stepFailed(err)
	}
	defer timed.Release()
	out, err := p.after.Apply(ctx, timed)
	if err != nil {
		return stepFailed(err)
	}
	defer out.Release()
	if out.NumRows() > 0 {
		if err := p.emit(out); err != nil {
			return err
		}
	}
	if p.timeAt >= 0 {
		counts.Ahead += int64(p.tracker.Observe(b, timed.Column(p.timeAt).(*catalog.TimestampArray), p.now()))
	}
	return nil
}

func stepFailed(err error) error { return fmt.Errorf("transform: %w", err) }

// setAside makes a dead letter of a record, or else returns why that stops the pipeline.
func (p *passage) setAside(letter commit.DeadLetter, r *source.Reject, counts *commit.Counts) error {
	if !p.deadLetters && !r.Cause.Ignored && !r.Cause.Kept {
		reject := *r
		return &reject
	}
	letter.Time, letter.Field, letter.Cause, letter.Kept = p.now().UTC(), r.Cause.Field, fmt.Sprint(r.Cause.Err), r.Cause.Kept
	counts.DeadLetters++
	tell(p.hooks.DeadLetter, letter)
	return p.reject(letter)
}

// take returns what has passed since the last take.
func (p *passage) take() (map[string]source.Progress, commit.Counts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	p.counts = commit.Counts{}
	return p.tracker.Take(), counts
}
