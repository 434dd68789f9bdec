package engine

import (
	"sync/atomic"
	"time"
)

const (
	// A read that takes this long was waiting for records, so the job has had a rest.
	restingRead = time.Second
	// Of a shorter one nobody knows how much was work. It counts for this part of the allowance at most.
	readShare = 10
)

// allowance returns how long one worker may work alone after a rest. It leaves
// the others most of the time for which a checkpoint waits.
func allowance(interval time.Duration) time.Duration { return catchUpLimit(interval) / 5 }

// load tells whether one worker is enough, as it usually is for a stream that
// has caught up. More would only wake each other, and each fill a row group of
// its own, with the same values in its dictionaries.
type load struct {
	// allowed is zero for a job that always has all its workers.
	allowed time.Duration
	left    atomic.Int64 // of that, in nanoseconds
	// overdue, if it is not nil, is to fire when the allowance runs out within a batch.
	// It is replaced only while no worker runs.
	overdue *time.Timer
}

func (l *load) light() bool { return l.left.Load() > 0 }

// begin counts the read of a batch. Its result is called when the batch has been processed.
func (l *load) begin(read time.Duration) (end func()) {
	if read >= restingRead {
		l.left.Store(int64(l.allowed))
	} else {
		l.left.Add(-int64(min(read, l.allowed/readShare)))
	}
	began := time.Now()
	watched := l.overdue != nil && l.light()
	if watched {
		l.overdue.Reset(time.Duration(l.left.Load()))
	}
	return func() {
		if watched {
			l.overdue.Stop()
		}
		l.left.Add(-int64(time.Since(began)))
	}
}
