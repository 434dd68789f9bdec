package kafka

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// standingBy starts callers that are about to take a chunk, and tells how many are still held back.
func standingBy(t *testing.T, s *session, callers int) func() int32 {
	var held atomic.Int32
	for range callers {
		held.Add(1)
		go func() {
			s.lock.Lock()
			defer s.lock.Unlock()
			s.standBy(t.Context())
			held.Add(-1)
		}()
	}
	return func() int32 { synctest.Wait(); return held.Load() }
}

func TestOneCallerStandsByForAResponseThatIsDue(t *testing.T) {
	busy := max(2, runtime.GOMAXPROCS(0))
	for name, c := range map[string]struct {
		callers  int
		queued   int64
		expected bool
		want     int32
	}{
		"the queue runs low":       {busy, 1 << 20, true, 1},
		"the queue is long":        {busy, 8 << 20, true, 0},
		"the reader has caught up": {busy, 1 << 20, false, 0},
		"a processor is free":      {busy - 1, 1 << 20, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &session{standby: newStandby(c.callers, 16<<20)}
				s.filled.L, s.standby.queued = &s.lock, c.queued
				answered := func() {}
				if c.expected {
					answered = s.expect()
				}
				held := standingBy(t, s, c.callers)
				if got := held(); got != c.want {
					t.Errorf("%d callers stand by, want %d", got, c.want)
				}
				if answered(); held() != 0 {
					t.Error("a caller still stands by after the answer")
				}
			})
		})
	}
}

func TestASilentBrokerHoldsUpNoFetchedMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &session{standby: standby{below: 2, queued: 1}}
		s.filled.L = &s.lock
		s.expect()
		held := standingBy(t, s, 1)
		if time.Sleep(maxStandby); held() != 0 {
			t.Error("the caller still stands by")
		}
	})
}
