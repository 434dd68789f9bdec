package calendar

import (
	"math"
	"time"
)

// Year1900 is where the zone tables of java.util.TimeZone start.
const Year1900 = -2208988800

// Offset is how far a zone is ahead of UTC during a span of instants. A
// column's values are mostly close together, so its reader keeps the last
// Offset while it holds. The zero value holds at no instant.
type Offset struct {
	From, To int64 // To is the first instant after the span
	Seconds  int64
}

// Holds reports whether an instant lies in the span.
func (o *Offset) Holds(instant int64) bool { return instant >= o.From && instant < o.To }

// Fixed reports whether the offset holds at all times.
func (o *Offset) Fixed() bool { return o.From == math.MinInt64 && o.To == math.MaxInt64 }

// OffsetAt returns a zone's offset at an instant.
func OffsetAt(zone *time.Location, instant int64) Offset {
	t := time.Unix(instant, 0).In(zone)
	_, seconds := t.Zone()
	o := Offset{From: math.MinInt64, To: math.MaxInt64, Seconds: int64(seconds)}
	from, to := t.ZoneBounds()
	if !from.IsZero() {
		o.From = from.Unix()
	}
	if !to.IsZero() {
		o.To = to.Unix()
	}
	return o
}

// LegacyOffsetAt is [OffsetAt] as java.util.TimeZone sees it: before 1900 a
// zone has today's standard time, and not local mean time.
func LegacyOffsetAt(zone *time.Location, instant int64) Offset {
	if instant >= Year1900 {
		o := OffsetAt(zone, instant)
		o.From = max(o.From, Year1900)
		return o
	}
	const january, july = 1893456000, 1909094400 // of 2030
	return Offset{From: math.MinInt64, To: Year1900, Seconds: min(OffsetAt(zone, january).Seconds, OffsetAt(zone, july).Seconds)}
}
