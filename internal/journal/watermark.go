package journal

import (
	"time"

	"github.com/hivepipe/hivepipe/source"
)

// Survey is a fresh look at the splits of one pipeline's source.
type Survey struct {
	Pipeline string
	// Time is from before the look, so that a stall makes nothing seem quiet.
	Time time.Time
	// Ends holds the end of every split that the source has, by ID.
	Ends map[string]int64
	// Final is set if the source is bounded and has been read to its end.
	Final bool
	// Assume takes the splits outside Ends to end where they were last seen.
	// That is good enough for a report, and never for a marker.
	Assume bool
}

// Mark is the table's watermark, with the reason for it.
type Mark struct {
	// Time is zero while there is no watermark.
	Time time.Time
	// Slowest is the split that holds it back, or nil if there is none.
	Slowest *Split
	// Idle is set if every split is idle, and Time is the highest of theirs.
	Idle bool
}

// Mark returns the minimum watermark of the splits of all event-time
// pipelines, leaving out those that are idle.
func (s *State) Mark(v Survey) Mark {
	if s.Unknown(v) {
		return Mark{}
	}
	var mark Mark
	var highest time.Time
	for i, split := range s.Splits {
		switch {
		case split.IdleAfter == 0:
		case v.Idle(split):
			if mark.Idle = true; split.Watermark.After(highest) {
				highest = split.Watermark
			}
		case mark.Slowest == nil || split.Watermark.Before(mark.Slowest.Watermark):
			mark.Slowest = &s.Splits[i]
		}
	}
	if mark.Slowest != nil {
		return Mark{Time: mark.Slowest.Watermark, Slowest: mark.Slowest}
	}
	mark.Time = highest
	return mark
}

// Idle reports whether a split is both quiet and caught up. For a split
// outside the survey it takes the word of the split's own pipeline.
func (v Survey) Idle(split Split) bool {
	end, ok := v.End(split)
	if !ok {
		return v.Time.Before(split.IdleUntil)
	}
	quiet := v.Time.Sub(split.Moved) >= split.IdleAfter || v.Final && split.Watermark.IsZero()
	return quiet && end != source.UnknownEnd && split.Position.Offset >= end
}

// End returns the end of a split, and whether the survey vouches for it.
func (v Survey) End(split Split) (int64, bool) {
	if end, ok := v.Ends[split.ID]; ok && split.Pipeline == v.Pipeline {
		return end, true
	}
	return split.End, v.Assume && split.Owner != 0
}

// Record notes the surveyed ends. While a partition waits on writers that
// cannot survey these splits, it vouches for the idle ones until the given
// time. It reports whether that is worth an entry of its own.
func (s *State) Record(v Survey, until time.Time) bool {
	var strangers, waiting, changed bool
	for _, split := range s.Splits {
		_, surveyed := v.End(split)
		strangers = strangers || !surveyed && split.IdleAfter > 0
	}
	for _, p := range s.Pending {
		waiting = waiting || p.Wait == ForWatermark
	}
	for i := range s.Splits {
		split := &s.Splits[i]
		end, surveyed := v.End(*split)
		if !surveyed {
			continue
		}
		changed = changed || (end == source.UnknownEnd) != (split.End == source.UnknownEnd)
		split.End = end
		if split.IdleAfter > 0 && strangers && waiting && v.Idle(*split) {
			split.IdleUntil, changed = until, true
		} else if !split.IdleUntil.IsZero() {
			split.IdleUntil, changed = time.Time{}, true
		}
	}
	return changed
}

// Unknown reports whether the survey found a split that nobody has claimed.
func (s *State) Unknown(v Survey) bool {
	for id := range v.Ends {
		if s.Split(v.Pipeline, id) == nil {
			return true
		}
	}
	return false
}

// Raise notes that the table's watermark has reached t.
func (s *State) Raise(t time.Time) {
	if t.After(s.Watermark) {
		s.Watermark = t
	}
}
