package hivepipe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
)

// shutdownTimeout is how long the last checkpoint may take.
const shutdownTimeout = time.Minute

// Run runs the pipeline until its source ends or ctx is done, and leaves no
// goroutine behind.
//
// A stream commits at every checkpoint. When ctx is done it takes a last one
// and returns nil; the error wraps ctx's if the source would have ended, or
// could not be opened until then. It waits out an outage of the source, the
// catalog or storage, however long, and returns at once any error that no retry
// can mend, such as a bad record or the panic of a transform, hook or policy.
// Either way the next run goes on from what was committed.
//
// A source that cannot be resumed, or any that overwrites, is written as one
// transaction: it commits once, at the end, or not at all.
func (p *Pipeline) Run(ctx context.Context) (err error) {
	j, err := p.resolve(true)
	if err != nil {
		return err
	}
	if err := p.monitor.start(j.name); err != nil {
		return err
	}
	r := &run{job: &j, monitor: &p.monitor}
	guard(func() error { return r.toEnd(ctx) }, func(result error) {
		err = result
		p.monitor.stop(err, r.finished)
	})
	return err
}

// run is one call of Run.
type run struct {
	*job
	monitor  *monitor
	backoff  retry.Backoff
	columns  catalog.Schema // the table's, when the run began
	opened   bool           // the source has been, so mode is known
	mode     source.Mode
	finished bool
}

// toEnd runs the pipeline, and opens it afresh whenever its table is altered.
func (r *run) toEnd(ctx context.Context) error {
	for {
		err := r.open(ctx)
		changed := errors.Is(err, commit.ErrTableChanged)
		switch {
		case r.finished || r.mode == source.OneShot:
			return err // which says whether the rows are committed
		case ctx.Err() != nil && r.opened && (err == nil || changed || errors.Is(err, ctx.Err())):
			if r.mode == source.Unbounded {
				return nil
			}
			return ctx.Err()
		case changed:
			r.logger.InfoContext(ctx, "the table was altered; rereading from the last checkpoint")
		default:
			return err
		}
	}
}

// open opens the table and the source, and runs the pipeline on them.
func (r *run) open(ctx context.Context) (err error) {
	t, err := r.openTarget(ctx, r.monitor, true, r.columns)
	for err != nil {
		if stopped := r.backOff(ctx, err); stopped != nil {
			if !errors.Is(err, stopped) {
				err = fmt.Errorf("%w before the pipeline could start: %w", stopped, err)
			}
			return err
		}
		t, err = r.openTarget(ctx, r.monitor, true, r.columns)
	}
	defer t.close()
	if r.columns == nil {
		r.columns = t.table.Definition().Columns
	}
	if r.opened, r.mode = true, t.reader.Mode(); r.mode == source.OneShot || r.overwrite {
		r.mode = source.OneShot
		err = t.writeAlone(ctx, nil)
		r.finished = err == nil
		return err
	}
	// Work that has begun outlives ctx, for a while.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	deadline := time.AfterFunc(shutdownTimeout, cancel)
	deadline.Stop()
	defer deadline.Stop()
	defer context.AfterFunc(ctx, func() { deadline.Reset(shutdownTimeout) })()

	compacting := t.startCompacting(ctx)
	defer func() { compacting.stop(work, !errors.Is(err, commit.ErrTableChanged)) }()
	if err = r.stream(ctx, work, t, compacting); err != nil && work.Err() != nil {
		return fmt.Errorf("the last checkpoint of %s was given up after %v, so the next run reads its rows again: %s",
			r.table, shutdownTimeout, err.Error()) // not %w, which would pass for a clean stop
	}
	return err
}

// stream runs sessions until the source ends, ctx is done or an error lasts.
// Whatever ended the last one, the next claims again and reads on from the journal.
func (r *run) stream(ctx, work context.Context, t *target, compacting *compacting) error {
	sharer, shared := t.reader.(source.Sharer)
	var share *source.Share
	for !r.finished && ctx.Err() == nil {
		var err error
		if shared && (share == nil || isClosed(share.Revoked)) {
			share = new(source.Share)
			if *share, err = sharer.Join(ctx); err != nil {
				share = nil
			}
		}
		if err == nil {
			s := &session{run: r, target: t, share: share, compacting: compacting}
			err = s.serve(ctx, work)
		}
		if shared && errors.Is(err, commit.ErrFenced) {
			r.monitor.retrying(ctx, r.job, err)
			share, err = nil, r.backoff.Wait(ctx)
		} else if err != nil && (ctx.Err() == nil || errors.Is(err, ctx.Err())) {
			err = r.backOff(ctx, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// backOff waits before another try, or returns the error if none would help.
func (r *run) backOff(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if !commit.Transient(err) {
		return err
	}
	r.monitor.retrying(ctx, r.job, err)
	return r.backoff.Wait(ctx)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
