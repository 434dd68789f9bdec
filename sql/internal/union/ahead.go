package union

import (
	"context"
	"io"
	"sync"

	"github.com/hivepipe/hivepipe/internal/panics"
	"github.com/hivepipe/hivepipe/source"
)

// readAhead holds the next batch of each branch. A branch has one goroutine, as
// a second could hand over a later batch while the first still held an earlier
// one, and a checkpoint would then pass over that.
type readAhead struct {
	results chan result
	cancel  context.CancelFunc
}

type result struct {
	batch source.Batch
	err   error
}

type readFunc func(ctx context.Context, branch int) (source.Batch, error)

func startReading(ctx context.Context, branches int, read readFunc) *readAhead {
	ctx, cancel := context.WithCancel(ctx)
	a := &readAhead{results: make(chan result), cancel: cancel}
	var reading sync.WaitGroup
	for i := range branches {
		reading.Go(func() {
			panics.Guard(func() error { return a.readBranch(ctx, i, read) }, func(err error) {
				if err != nil {
					a.results <- result{err: err}
				}
			})
		})
	}
	go func() {
		reading.Wait()
		close(a.results)
	}()
	return a
}

func (a *readAhead) readBranch(ctx context.Context, branch int, read readFunc) error {
	for ctx.Err() == nil {
		batch, err := read(ctx, branch)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return nil
		} else if err != nil {
			return err
		}
		a.results <- result{batch: batch}
	}
	return nil
}

func (a *readAhead) next(ctx context.Context) (source.Batch, error) {
	select {
	case <-ctx.Done():
		return source.Batch{}, ctx.Err()
	case r, more := <-a.results:
		if !more { // a branch has failed, or has no splits: a stream does not end
			<-ctx.Done()
			return source.Batch{}, ctx.Err()
		}
		return r.batch, r.err
	}
}

// stop drops what was read. It does nothing to nil.
func (a *readAhead) stop() {
	if a == nil {
		return
	}
	a.cancel()
	for r := range a.results {
		r.batch.Release()
	}
}
