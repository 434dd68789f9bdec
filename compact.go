package hivepipe

import (
	"context"
	"sync/atomic"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/source"
)

// compacting is the goroutine that compacts beside a stream. It takes a step
// after each checkpoint. Every pipeline finishes the swaps that it finds, since
// its own files may be waiting for one.
type compacting struct {
	target *target
	starts bool
	used   atomic.Bool
	wake   chan struct{}
	cancel context.CancelFunc
	done   chan struct{}
}

func (t *target) startCompacting(ctx context.Context) *compacting {
	c := &compacting{target: t, starts: t.compacts && t.reader.Mode() == source.Unbounded, wake: make(chan struct{}, 1), done: make(chan struct{})}
	ctx, c.cancel = context.WithCancel(ctx)
	step := t.compactor.Advance
	if c.starts {
		step = t.compactor.Step
	}
	go func() {
		defer close(c.done)
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.wake:
			}
			guard(func() error { return step(ctx) }, func(err error) {
				if err != nil && ctx.Err() == nil {
					t.logger.WarnContext(ctx, "compaction failed; the rows are safe", "error", err)
				}
			})
		}
	}()
	return c
}

func (c *compacting) nudge(status commit.Status) {
	if !c.starts && len(status.Compacting) == 0 {
		return
	}
	c.used.Store(true)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// stop ends the goroutine. If the pipeline is leaving, no partition stays away.
func (c *compacting) stop(ctx context.Context, leaving bool) {
	c.cancel()
	<-c.done
	if !leaving || !c.used.Load() {
		return
	}
	if err := c.target.compactor.Stop(ctx); err != nil {
		c.target.logger.WarnContext(ctx, "a compaction is left for the next run to finish", "error", err)
	}
}
