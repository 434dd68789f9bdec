package engine

import (
	"testing"
	"time"
)

func TestOneWorkerIsEnoughOnlyWhileThereIsLittleToDo(t *testing.T) {
	const interval, workers = 10 * time.Second, 16
	var l load
	expect := func(when string, want bool) {
		t.Helper()
		if l.light() != want {
			t.Errorf("%s, light is %v", when, !want)
		}
	}
	batches := func(n int, read, processed time.Duration) {
		for range n {
			l.add(read, processed)
		}
	}

	l.startRound(interval, workers)
	expect("before anything is known", false)
	batches(workers, interval, time.Millisecond)
	l.startRound(interval, workers)
	expect("after every worker has waited for one small batch", true)

	batches(1, interval, time.Millisecond)
	expect("after a long wait", true)
	batches(1, 0, time.Second)
	expect("after a slow step", false)
	l.startRound(interval, workers)
	expect("in the round after that", false)

	l.startRound(interval, workers)
	expect("after an idle round", true)
	batches(1000, time.Millisecond, 0)
	expect("with a backlog that costs only its decoding", false)
}
