package engine

import (
	"context"
	"sync"
	"time"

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
	load.overdue = nil
	switch {
	case c.Sink.Budget.Workers != nil:
		w.growTo(1) // of many jobs most are idle
	case load.light():
		load.overdue = time.AfterFunc(time.Hour, func() { w.growTo(c.Parallelism) })
		load.overdue.Stop() // until a batch begins
		w.growTo(1)
	default:
		w.growTo(c.Parallelism)
	}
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
	over  bool // a worker has found the checkpoint due, so running may have been waited for
}

// growTo starts workers until there are so many, unless it is too late.
func (w *workers) growTo(count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for !w.over && w.count < count {
		w.add()
	}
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
			w.mu.Lock()
			w.over = w.over || needed
			w.mu.Unlock()
			// At the end of the source the others may still be taking its last batches.
			if err != nil || needed && !a.ended.Load() {
				w.pause()
			}
		})
	})
}

// resize is called by a worker between two batches, and reports whether it is still needed.
//
// No job gets more while its load is light. One that shares its workers gets another
// while turns are free, and keeps only one while others wait. So busy jobs get equal shares
// whatever their parallelism, and each fills one row group at a time from its share of memory.
func (w *workers) resize() (needed bool) {
	shared, light := w.core.Sink.Budget.Workers, w.core.attempt.load.light()
	if shared == nil {
		if !light {
			w.growTo(w.core.Parallelism)
		}
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch spare := shared.Spare(); {
	case spare <= 0 && w.count > 1:
		w.count--
		return false
	case spare > 1 && w.count < w.core.Parallelism && !light: // one of the turns is this worker's next
		w.add()
	}
	return true
}
