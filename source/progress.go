package source

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
)

// Progress is how far a split has been read.
type Progress struct {
	Position Position
	// Watermark is the time before which no more events are expected from the
	// split, or zero if its rows gave none.
	Watermark time.Time
}

// EventTime says when the event of a row happened, and how far to trust that.
type EventTime struct {
	// Column is a timestamp column. A NULL in it moves no watermark.
	Column string
	// Delay is how far out of order a split's events may be.
	Delay time.Duration
	// MaxAhead is how far ahead of the clock an event may be and still move
	// the watermark. Zero means an hour, or 15 hours for values that name no
	// zone while the pipeline has none either: they may be anyone's local time.
	MaxAhead time.Duration
}

// Tracker follows the progress of splits between two checkpoints. It is safe
// for concurrent use, and takes batches in any order. Its zero value tracks
// positions.
type Tracker struct {
	EventTime EventTime
	// Zone is the pipeline's, or nil if it has none.
	Zone *time.Location

	mu     sync.Mutex
	splits map[string]Progress
}

// Advance records that a batch's rows have been written.
func (t *Tracker) Advance(b Batch) {
	t.update(b.Split, func(p *Progress) {
		if b.Next.Offset >= p.Position.Offset {
			p.Position = b.Next
		}
	})
}

// Observe moves the watermark of a batch's split by the batch's event times,
// and returns how many were too far ahead of now to count. [Tracker.Advance]
// must follow before the next [Tracker.Take].
func (t *Tracker) Observe(b Batch, times *catalog.TimestampArray, now time.Time) (ahead int) {
	zone, maxAhead := cmp.Or(t.Zone, time.UTC), cmp.Or(t.EventTime.MaxAhead, time.Hour)
	if t.EventTime.MaxAhead == 0 && t.Zone == nil && !slices.Contains(b.Zoned, t.EventTime.Column) {
		maxAhead = 15 * time.Hour
	}
	// Where clocks are about to go back, the later reading is the present one.
	limit := max(catalog.DateTimeOf(now.In(zone)).Sec, catalog.DateTimeOf(now.Add(maxAhead).In(zone)).Sec)
	latest := catalog.DateTime{Sec: math.MinInt64}
	hasNulls := times.NullN() > 0
	for i, v := range times.Values() {
		// One comparison, which seldom fails. Two could not be predicted.
		switch later := v.Sec - (latest.Nsec-v.Nsec)>>63; {
		case later <= latest.Sec || hasNulls && times.IsNull(i):
		case v.Sec > limit:
			ahead++
		default:
			latest = v
		}
	}
	if latest.Sec == math.MinInt64 {
		return ahead
	}
	watermark := latest.In(zone).Add(-t.EventTime.Delay).UTC()
	t.update(b.Split, func(p *Progress) {
		if watermark.After(p.Watermark) {
			p.Watermark = watermark
		}
	})
	return ahead
}

func (t *Tracker) update(split string, change func(*Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.splits == nil {
		t.splits = map[string]Progress{}
	}
	p := t.splits[split]
	change(&p)
	t.splits[split] = p
}

// Take returns the progress made since the last Take, by split ID. No batch
// may be between Read and Advance, or the positions would pass over it.
func (t *Tracker) Take() map[string]Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	splits := t.splits
	t.splits = nil
	return splits
}
