package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToMax(t *testing.T) {
	b := Backoff{Min: time.Second, Max: 5 * time.Second}
	for range 2 {
		for _, want := range []time.Duration{1, 2, 4, 5, 5} {
			if got := b.Next(); got < want*time.Second/2 || got > want*time.Second {
				t.Errorf("got %v, want half to all of %ds", got, want)
			}
		}
		b.Reset()
	}
}

func TestDoStops(t *testing.T) {
	second := Policy{Min: time.Second, Max: time.Second}
	for name, c := range map[string]struct {
		policy      Policy
		third       error // what the third call returns; the others return io.EOF
		want        error
		least, most int
	}{
		"on success":       {second, nil, nil, 3, 3},
		"on a final error": {second, io.ErrClosedPipe, io.ErrClosedPipe, 3, 3},
		"after attempts":   {Policy{Attempts: 5}, io.EOF, io.EOF, 5, 5},
		"after timeout":    {Policy{Min: time.Second, Max: time.Second, Timeout: 4 * time.Second}, io.EOF, io.EOF, 4, 9},
		"when ctx is done": {second, io.EOF, context.DeadlineExceeded, 60, 121},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			calls := 0
			err := Do(ctx, c.policy, func(err error) bool { return errors.Is(err, io.EOF) }, func() error {
				if calls++; calls == 3 {
					return c.third
				}
				return io.EOF
			})
			if !errors.Is(err, c.want) || !errors.Is(err, c.third) || calls < c.least || calls > c.most {
				t.Errorf("%s: got %v after %d calls", name, err, calls)
			}
		})
	}
}
