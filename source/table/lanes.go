package table

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/hivepipe/hivepipe/source"
)

// task produces batches in order. Send takes a batch over, and returns once a
// reader has it.
type task func(ctx context.Context, send func(source.Batch) error) error

// lanes runs tasks side by side, each a batch ahead of its reader. A reader
// takes from the oldest task that no other is waiting for, so a single one gets
// the batches in the order of the tasks. As the work is not the readers' own,
// they can give up waiting without losing any.
type lanes struct {
	cancel context.CancelFunc
	done   chan struct{} // closed when all tasks have returned

	mu      sync.Mutex
	open    []*lane
	err     error         // io.EOF after the last task
	changed chan struct{} // closed and replaced when the above change
}

type lane struct {
	batches chan source.Batch
	waiting int
}

// startLanes runs plan, which calls start for each task. That blocks while
// degree of them are running.
func startLanes(ctx context.Context, degree int, plan func(ctx context.Context, start func(task) error) error) *lanes {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l := &lanes{cancel: cancel, done: make(chan struct{}), changed: make(chan struct{})}
	go func() {
		defer close(l.done)
		var running sync.WaitGroup
		slots := make(chan struct{}, degree)
		l.fail(plan(ctx, func(t task) error {
			slots <- struct{}{}
			own := &lane{batches: make(chan source.Batch)}
			l.update(func() { l.open = append(l.open, own) })
			running.Go(func() { l.run(ctx, own, t); <-slots })
			return ctx.Err()
		}))
		running.Wait()
		l.fail(io.EOF)
	}()
	return l
}

func (l *lanes) run(ctx context.Context, own *lane, t task) {
	l.fail(t(ctx, func(b source.Batch) error {
		select {
		case own.batches <- b:
			return nil
		case <-ctx.Done():
			b.Release()
			return ctx.Err()
		}
	}))
	l.update(func() { l.open = slices.DeleteFunc(l.open, func(o *lane) bool { return o == own }) })
}

func (l *lanes) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.changed)
	l.changed = make(chan struct{})
}

// fail ends all tasks, and keeps the first error.
func (l *lanes) fail(err error) {
	if err == nil {
		return
	}
	l.update(func() {
		if l.err == nil {
			l.err = err
		}
	})
	l.cancel()
}

// read returns the next batch. Nil lanes have none.
func (l *lanes) read(ctx context.Context) (b source.Batch, _ error) {
	if l == nil {
		return b, io.EOF
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.err == nil && ctx.Err() == nil {
		chosen, changed, taken := new(lane), l.changed, false
		if len(l.open) > 0 {
			chosen = slices.MinFunc(l.open, func(a, b *lane) int { return a.waiting - b.waiting })
		}
		chosen.waiting++
		l.mu.Unlock()
		select {
		case b, taken = <-chosen.batches:
		case <-changed:
		case <-ctx.Done():
		}
		l.mu.Lock()
		if chosen.waiting--; taken {
			return b, nil
		}
	}
	if err := ctx.Err(); err != nil {
		return b, err
	}
	return b, l.err
}

// stop ends the tasks, and waits for them.
func (l *lanes) stop() {
	if l != nil {
		l.cancel()
		<-l.done
	}
}
