package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/panics"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
)

// shutdownTimeout is how long the last checkpoint may take.
const shutdownTimeout = time.Minute

// Run runs a job until its source ends or ctx is done, and leaves no goroutine behind.
//
// A stream commits at every checkpoint. When ctx is done it takes a last one
// and returns nil; the error wraps ctx's if the source would have ended, or
// could not be opened until then. It waits out an outage of the source, the
// catalog or storage, however long, and returns at once any error that no retry
// can mend, such as a bad record or the panic of a step, hook or policy.
//
// A source that cannot be resumed, or any that overwrites, is written as one
// transaction: it commits once, at the end, or not at all.
func Run(ctx context.Context, config Config) error {
	j, err := config.resolve(true)
	if err != nil {
		return err
	}
	return j.newTableCore(ctx).runMonitored(ctx)
}

// runMonitored is runToEnd as the one run that the job's monitor follows.
func (c *Core) runMonitored(ctx context.Context) (err error) {
	if err := c.Monitor.start(c.job); err != nil {
		c.abort()
		return err
	}
	defer func() { c.Monitor.stop(err, c.done) }()
	return c.explain(c.runToEnd(ctx, 0))
}

// explain adds the table, and what to do, to a bad record's error: its source knows neither.
func (j *job) explain(err error) error {
	if _, badRecord := errors.AsType[*source.Reject](err); !badRecord || j.DeadLetters {
		return err
	}
	job := "the job"
	if j.Name != commit.DefaultPipeline {
		job = "job " + j.Name
	}
	return fmt.Errorf("%w. That has stopped %s of table %s. To set such records aside and go on, "+
		"say DeadLetters() in Go, or SET 'hivepipe.dead-letters' = 'true' in SQL", err, job, j.Table.Name())
}

// runToEnd opens the core, runs the loop and closes the core. Opening is tried
// so many times, or with zero for as long as ctx allows.
func (c *Core) runToEnd(ctx context.Context, attempts int) (err error) {
	panics.Guard(func() error {
		if err := c.withRetries(ctx, attempts, func() error { return c.reopen(ctx) }); err != nil {
			return err
		}
		return c.loop(ctx)
	}, func(result error) {
		err = result
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			result = nil // being stopped is no failure
		}
		c.closeFor(ctx, result)
	})
	return err
}

// withRetries repeats a step while its trouble may pass.
func (j *job) withRetries(ctx context.Context, attempts int, step func() error) error {
	err := retry.Do(ctx, retry.Policy{Attempts: attempts}, func(err error) bool {
		if ctx.Err() != nil || !commit.Transient(err) {
			return false
		}
		j.retrying(ctx, err)
		return true
	}, step)
	if stopped := ctx.Err(); err != nil && stopped != nil && !errors.Is(err, stopped) {
		return fmt.Errorf("%w: %w", stopped, err)
	}
	return err
}

// loop makes attempts until the source ends, ctx is done or an error lasts.
func (c *Core) loop(ctx context.Context) error {
	// Work that has begun outlives ctx, for a while, if the next run can use it.
	grace, committing := time.Duration(0), ctx
	if c.traits.resumes {
		grace, committing = shutdownTimeout, c.work
	}
	deadline := time.AfterFunc(shutdownTimeout, c.abort)
	deadline.Stop()
	defer deadline.Stop()
	defer context.AfterFunc(ctx, func() { deadline.Reset(grace) })()
	if drain := c.can.Drain; drain != nil {
		// No later run could read the source's records, so this one reads them all.
		defer context.AfterFunc(ctx, drain)()
		ctx = c.work
	}

	var backoff retry.Backoff
	for failures := 0; !c.done; {
		err := ctx.Err()
		if err == nil {
			err = c.Start(ctx)
		}
		if err == nil {
			err = c.runAttempt(ctx, committing, backoff.Reset)
		}
		if err == nil {
			continue
		}
		failures++
		switch {
		case c.final != nil:
			return err // which says whether the rows are committed
		case ctx.Err() != nil:
			return c.stopped(ctx, err)
		case errors.Is(err, commit.ErrTableChanged):
			c.logger.InfoContext(ctx, "the table was altered; rereading from the last checkpoint")
		case !commit.Transient(err) || failures == c.traits.attempts:
			return err
		default:
			c.retrying(ctx, err)
			_ = backoff.Wait(ctx) // the next round looks at ctx
		}
	}
	return nil
}

// stopped returns the result of a job whose context has ended, given the last attempt's.
func (c *Core) stopped(ctx context.Context, err error) error {
	clean := errors.Is(err, ctx.Err()) || errors.Is(err, commit.ErrTableChanged) || errors.Is(err, commit.ErrSuperseded) ||
		errors.Is(err, commit.ErrFenced) && commit.Transient(err)
	switch {
	case !c.traits.resumes && !clean:
		return errors.Join(ctx.Err(), err)
	case c.traits.resumes && c.work.Err() != nil:
		return fmt.Errorf("the last checkpoint of %s was given up after %v, so the next run reads its rows again: %s",
			c.Table.Name(), shutdownTimeout, err.Error()) // not %w, which would pass for a clean stop
	case !clean:
		return err
	case c.traits.resumes && c.mode == source.Unbounded:
		return nil
	}
	return ctx.Err()
}

// runAttempt reads and takes checkpoints until the attempt ends. While one
// checkpoint is committed, the rows of the next are already being processed.
func (c *Core) runAttempt(ctx, committing context.Context, succeeded func()) error {
	var ticks <-chan time.Time
	if c.traits.periodic {
		ticker := time.NewTicker(c.Interval)
		defer ticker.Stop()
		ticks = ticker.C
	}
	// The first has no rows. It completes what an earlier run left pending.
	r := round{sealed: new(Checkpoint)}
	defer func() { r.answer(false) }()
	for !r.sealed.last {
		if err := c.runRound(ctx, committing, &r, ticks); err != nil {
			return c.settle(ctx, err)
		}
		if r.sealed.Sequence > 0 || len(r.sealed.progress) > 0 {
			succeeded()
		}
		if ctx.Err() != nil && !c.traits.resumes && !c.attempt.ended.Load() {
			return c.settle(ctx, ctx.Err())
		}
		sealed, err := c.seal(ctx.Err() != nil)
		if err != nil {
			return c.settle(ctx, err)
		}
		sealed.routine = r.flushing == nil && !sealed.last
		r.sealed = sealed
	}
	err := c.conclude(ctx, r.sealed, c.commit(committing, r.sealed))
	r.answer(err == nil && c.done)
	return err
}

// round is a checkpoint on its way to being committed.
type round struct {
	sealed *Checkpoint
	// flushing is the call of Flush that asked for it, if one did.
	flushing chan<- bool
}

// answer tells Flush whether its checkpoint covers every split.
func (r *round) answer(whole bool) {
	if r.flushing != nil {
		r.flushing <- whole
		r.flushing = nil
	}
}

// runRound commits a round's checkpoint, and processes rows until the next is due.
func (c *Core) runRound(ctx, committing context.Context, r *round, ticks <-chan time.Time) (commitErr error) {
	// A job that is told to stop reads on for a moment if records have gathered for it.
	lingers, parent := c.traits.resumes && c.can.CatchUp != nil, ctx
	if lingers {
		parent = c.work
	}
	reading, pause := context.WithCancel(parent)
	var flushes chan chan<- bool
	if c.traits.resumes {
		flushes = c.Monitor.flushes()
	}
	var running sync.WaitGroup
	// An inline output is the caller's own code, which may panic through here.
	defer running.Wait()
	defer pause()
	running.Go(func() {
		defer pause()
		panics.Guard(func() error { return c.commit(committing, r.sealed) }, func(err error) { commitErr = err })
		r.answer(commitErr == nil && !c.attempt.restart && !r.sealed.partial)
		if commitErr != nil || c.attempt.restart {
			return
		}
		select {
		case <-ticks:
		case r.flushing = <-flushes:
		case <-c.attempt.revoked:
			return
		case <-reading.Done():
			return
		}
		c.attempt.catchUp(reading)
	})
	if lingers {
		running.Go(func() {
			select {
			case <-ctx.Done():
				c.attempt.catchUp(reading)
				pause()
			case <-reading.Done():
			}
		})
	}
	c.process(reading, pause)
	pause()
	running.Wait()
	return cmp.Or(commitErr, c.attempt.failure())
}
