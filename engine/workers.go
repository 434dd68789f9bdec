package engine

import (
	"context"
	"sync"

	"github.com/hivepipe/hivepipe/internal/panics"
)

// process runs the workers until reading ends. Each carries its batch all the
// way, so that the rows stay in its core's cache.
func (c *Core) process(reading context.Context, pause context.CancelFunc) {
	if c.traits.inline {
		for more := true; more; {
			more, _ = c.Process(reading) // the attempt keeps the error
		}
		return
	}
	w := &workers{core: c, reading: reading, pause: pause}
	load := &c.attempt.load
	// The reads of other sources may be slow calls, which gain from being made side by side.
	if c.traits.periodic && c.attempt.can.CatchUp != nil {
		load.startRound(c.Interval, c.Parallelism)
	}
	first := c.Parallelism
	if load.light() || c.Sink.Budget.Workers != nil { // of many jobs most are idle
		first = 1
	}
	w.mu.Lock()
	for range first {
		w.add()
	}
	w.mu.Unlock()
	w.running.Wait()
}

// workers is the goroutines of one job, between two checkpoints.
type workers struct {
	core    *Core
	reading context.Context
	pause   context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	count int
}

// add starts a worker. The mutex is held.
func (w *workers) add() {
	w.count++
	w.running.Go(func() {
		a, needed := w.core.attempt, true
		panics.Guard(func() error {
			for needed {
				if more, err := w.core.Process(w.reading); !more {
					return err
				}
				needed = w.resize()
			}
			return nil
		}, func(err error) {
			a.fail(err)
			// At the end of the source the others may still be taking its last batches.
			if err != nil || needed && !a.ended.Load() {
				w.pause()
			}
		})
	})
}

// resize is called by a worker between two batches, and reports whether it is still needed.
//
// A job that began with one gets the others once it has much to do.
//
// A job that shares its workers gets another while turns are free, and keeps only
// one while others wait. So busy jobs get equal shares whatever their
// parallelism, and each fills one row group at a time from its share of memory.
func (w *workers) resize() (needed bool) {
	if w.core.attempt.load.light() {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	shared := w.core.Sink.Budget.Workers
	if shared == nil {
		for w.count < w.core.Parallelism {
			w.add()
		}
		return true
	}
	switch spare := shared.Spare(); {
	case spare <= 0 && w.count > 1:
		w.count--
		return false
	case spare > 1 && w.count < w.core.Parallelism: // one of the turns is this worker's next
		w.add()
	}
	return true
}
