package engine

import (
	"sync/atomic"
	"time"
)

const (
	// One worker is enough while it works for less than this part of the checkpoint interval.
	lightShare = 50
	// Nobody knows how much of a read was waiting, so each counts for this part of that at most.
	readShare = 10
)

// load tells whether one worker is enough, as it usually is for a stream that
// has caught up. More would only wake each other, and each fill a row group of
// its own, with the same values in its dictionaries.
type load struct {
	worked atomic.Int64 // nanoseconds, in this round
	// The rest changes only between rounds, while no worker runs.
	limit       time.Duration // of worked; zero before the first round
	longestRead time.Duration
	alone       bool // the round began with one worker
}

// startRound begins the time between two checkpoints, for a job that may have so many workers.
func (l *load) startRound(interval time.Duration, workers int) {
	l.alone = time.Duration(l.worked.Swap(0)) < l.limit
	l.limit = interval / lightShare
	l.longestRead = l.limit / readShare
	if !l.alone {
		l.longestRead /= time.Duration(workers) // they all wait for the same records
	}
}

// add counts a batch, by how long it took to read and then to process.
func (l *load) add(read, processed time.Duration) {
	l.worked.Add(int64(min(read, l.longestRead) + processed))
}

// light reports whether this round so far, and the one before, have had little to do.
func (l *load) light() bool { return l.alone && time.Duration(l.worked.Load()) < l.limit }
