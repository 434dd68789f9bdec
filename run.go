package hivepipe

import (
	"context"
	"errors"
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
// and returns nil, or ctx's error if the source would have ended. It waits out
// an outage of the source, the catalog or storage, however long, and returns
// at once any error that no retry can mend, such as a bad record. Either way
// the next run goes on from what was committed.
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
	defer func() { p.monitor.stop(err) }()
	r := &run{job: &j, monitor: &p.monitor}
	for {
		err = r.open(ctx)
		switch {
		case ctx.Err() != nil && (err == nil || errors.Is(err, ctx.Err()) || errors.Is(err, commit.ErrTableChanged)):
			if r.mode == source.Unbounded && !j.overwrite || r.finished {
				return nil
			}
			return ctx.Err()
		case errors.Is(err, commit.ErrTableChanged):
			j.logger.InfoContext(ctx, "the table was altered; rereading from the last checkpoint")
		default:
			return err
		}
	}
}

// run is one call of Run.
type run struct {
	*job
	monitor  *monitor
	backoff  retry.Backoff
	columns  catalog.Schema // the table's, when the run began
	mode     source.Mode
	finished bool
}

// open opens the table and the source, and runs the pipeline on them.
func (r *run) open(ctx context.Context) error {
	t, err := r.openTarget(ctx, r.monitor, true, r.columns)
	for err != nil {
		if err := r.backOff(ctx, err); err != nil {
			return err
		}
		t, err = r.openTarget(ctx, r.monitor, true, r.columns)
	}
	defer t.close()
	if r.columns == nil {
		r.columns = t.table.Definition().Columns
	}
	if r.mode = t.reader.Mode(); r.mode == source.OneShot || r.overwrite {
		err := t.writeAlone(ctx, nil)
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
	err = r.stream(ctx, work, t, compacting)
	compacting.stop(work, !errors.Is(err, commit.ErrTableChanged))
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
