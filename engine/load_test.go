package engine

import (
	"testing"
	"time"
)

func TestLoadIsLightFromARestUntilTheAllowanceIsSpent(t *testing.T) {
	l := load{allowed: time.Hour}
	expect := func(when string, want bool) {
		t.Helper()
		if l.light() != want {
			t.Errorf("%s, light is %v", when, !want)
		}
	}
	reads := func(count int, took time.Duration) {
		for range count {
			l.begin(took)()
		}
	}

	reads(1, time.Millisecond)
	expect("before any rest", false)
	reads(1, restingRead)
	expect("after a rest", true)
	reads(100, restingRead/2)
	expect("after a little work", true)
	reads(10_000, restingRead/2)
	expect("with a backlog that costs only its decoding", false)
	reads(1, restingRead)
	expect("after the next rest", true)
}
