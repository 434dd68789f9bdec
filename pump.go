package hivepipe

import (
	"context"
	"errors"
	"io"
	"sync"
)

// pump is the goroutines that take batches from the source through a passage.
// Each carries its batch all the way, so that the rows stay in its cache.
type pump struct {
	pause context.CancelFunc
	// done is closed when all have returned: paused, at the end, or failed.
	done  chan struct{}
	mu    sync.Mutex
	ended bool
	err   error
}

// start starts a pump. It pauses by itself once full reports true.
func (p *passage) start(ctx context.Context, full func() bool) *pump {
	reading, pause := context.WithCancel(ctx)
	pm := &pump{pause: pause, done: make(chan struct{})}
	var workers sync.WaitGroup
	for range p.parallelism {
		workers.Go(func() {
			var ended bool
			guard(func() (err error) { ended, err = p.carry(ctx, reading, full); return err }, func(err error) {
				if pm.note(ended, err); !ended {
					pause()
				}
			})
		})
	}
	go func() {
		workers.Wait()
		pause()
		close(pm.done)
	}()
	return pm
}

// carry passes batches until reading is done, the source ends or full reports true.
func (p *passage) carry(ctx, reading context.Context, full func() bool) (ended bool, _ error) {
	for reading.Err() == nil {
		b, err := p.reader.Read(reading)
		switch {
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection
			return true, nil
		case err != nil && errors.Is(err, reading.Err()):
			return false, nil
		case err == nil:
			err = p.pass(ctx, b)
		}
		if err != nil || full() {
			return false, err
		}
	}
	return false, nil
}

func (pm *pump) note(ended bool, err error) {
	pm.mu.Lock()
	defer pm.mu.Unlock()
	if pm.ended = pm.ended || ended; pm.err == nil {
		pm.err = err
	}
}

// stop waits until every batch that was read has passed, and reports whether
// the source has ended.
func (pm *pump) stop() (ended bool, err error) {
	pm.pause()
	<-pm.done
	return pm.ended, pm.err
}
