package ledger

import (
	"slices"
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
// pipelines, leaving out those that are idle and those of finished jobs.
func (s *State) Mark(v Survey) Mark {
	// A report on a table whose jobs have all finished shows where they came to.
	all := v.Ends == nil && !slices.ContainsFunc(s.r.Splits, func(split Split) bool { return split.IdleAfter > 0 && !split.Ended })
	return s.markOf(v, func(split Split) bool { return all || !split.Ended || v.covers(split) })
}

func (s *State) markOf(v Survey, counts func(Split) bool) Mark {
	if s.Unknown(v) {
		return Mark{}
	}
	var mark Mark
	var highest time.Time
	for _, split := range s.r.Splits {
		switch {
		case split.IdleAfter == 0 || !counts(split):
		case v.Idle(split):
			mark.Idle = true
			if split.Watermark.After(highest) {
				highest = split.Watermark
			}
		case mark.Slowest == nil || split.Watermark.Before(mark.Slowest.Watermark):
			mark.Slowest = new(split)
		}
	}
	if mark.Slowest != nil {
		return Mark{Time: mark.Slowest.Watermark, Slowest: mark.Slowest}
	}
	mark.Time = highest
	return mark
}

func (v Survey) covers(split Split) bool {
	_, ok := v.Ends[split.ID]
	return ok && split.Pipeline == v.Pipeline
}

// Idle reports whether a split is both quiet and caught up. For a split
// outside the survey it takes the word of the split's own pipeline.
func (v Survey) Idle(split Split) bool {
	end, ok := v.End(split)
	if !ok {
		return v.Time.Before(split.IdleUntil) || split.vanished(v.Time)
	}
	quiet := v.Time.Sub(split.Moved) >= split.IdleAfter || v.Final && split.Watermark.IsZero()
	return quiet && end != source.UnknownEnd && split.Position.Offset >= end
}

// End returns the end of a split, and whether the survey vouches for it.
func (v Survey) End(split Split) (int64, bool) {
	if v.covers(split) {
		return v.Ends[split.ID], true
	}
	if split.volatile() { // what its reader had yet to commit may be gone
		split.End = split.Position.Offset
	}
	return split.End, v.Assume && split.Owner != 0
}

// abandonedAfter is how long past its idle timeout a claimed split must go
// with neither progress nor word of being idle before its reader counts as dead.
const abandonedAfter = 15 * time.Minute

// Abandoned returns a split that nobody reads any more, and for which alone a
// marker of the surveyed pipeline waits. It returns nil if there is none.
func (s *State) Abandoned(v Survey) *Split {
	mark := s.Mark(v)
	split := mark.Slowest
	if split == nil || v.covers(*split) || split.volatile() {
		return nil
	}
	if split.Owner != 0 && v.Time.Sub(split.Moved) < split.IdleAfter+abandonedAfter {
		return nil
	}
	// Word of idleness that has only just run out is about to be given again.
	if split.Owner != 0 && v.Time.Sub(split.IdleUntil) < abandonedAfter {
		return nil
	}
	own := s.markOf(v, v.covers)
	held := slices.ContainsFunc(s.r.Pending, func(p Pending) bool {
		return p.Pipeline == v.Pipeline && p.Due(v.Time, own.Time) && !p.Due(v.Time, mark.Time)
	})
	if !held {
		return nil
	}
	return split
}

// Record notes the surveyed ends. While a partition waits on writers that
// cannot survey these splits, it vouches for the idle ones until the given
// time. It reports whether that is worth an entry of its own.
func (s *State) Record(v Survey, until time.Time) (changed bool) {
	strangers := slices.ContainsFunc(s.r.Splits, func(split Split) bool {
		return split.IdleAfter > 0 && !split.Ended && !v.covers(split)
	})
	needed := strangers && len(s.Filling()) > 0
	for i := range s.r.Splits {
		split := &s.r.Splits[i]
		end, surveyed := v.End(*split)
		if !surveyed {
			continue
		}
		changed = changed || (end == source.UnknownEnd) != (split.End == source.UnknownEnd)
		split.End = end
		if split.IdleAfter > 0 && needed && v.Idle(*split) {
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
		if s.split(v.Pipeline, id) == nil {
			return true
		}
	}
	return false
}

// Unread reports whether the survey found records in a split that has lost its owner.
func (s *State) Unread(v Survey) bool {
	return slices.ContainsFunc(s.r.Splits, func(split Split) bool {
		end, surveyed := v.End(split)
		return surveyed && split.Owner == 0 && !split.Ended && end > split.Position.Offset
	})
}

// Watermark returns the highest that the table's watermark has been.
func (s *State) Watermark() time.Time { return s.r.Watermark }

// Raise notes that the table's watermark has reached t.
func (s *State) Raise(t time.Time) {
	if t.After(s.r.Watermark) {
		s.r.Watermark = t
	}
}
