package parquet

import (
	"fmt"
	"math"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/options"
)

const (
	secondsPerDay = 24 * 60 * 60
	// julianEpoch is the Julian day of 1970-01-01.
	julianEpoch = 2440588
)

// shifter converts between a zone's wall clock and UTC. It remembers the span
// of the last offset, since a column's values are mostly close together.
type shifter struct {
	zone             *time.Location
	from, to, offset int64
}

// newShifter returns nil for a zone in which there is nothing to convert.
func newShifter(zone *time.Location) *shifter {
	if zone == nil {
		return nil
	}
	s := &shifter{zone: zone}
	if s.look(0); s.fixed() && s.offset == 0 {
		return nil
	}
	return s
}

func (s *shifter) fixed() bool { return s.from == math.MinInt64 && s.to == math.MaxInt64 }

func (s *shifter) look(instant int64) {
	t := time.Unix(instant, 0).In(s.zone)
	_, offset := t.Zone()
	s.from, s.to, s.offset = math.MinInt64, math.MaxInt64, int64(offset)
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		s.from = start.Unix()
	}
	if !end.IsZero() {
		s.to = end.Unix()
	}
}

func (s *shifter) toWall(instant int64) int64 {
	if instant < s.from || instant >= s.to {
		s.look(instant)
	}
	return instant + s.offset
}

func (s *shifter) toInstant(wall int64) int64 {
	// Within a day of a change, a reading may be skipped or occur twice.
	if instant := wall - s.offset; instant-secondsPerDay >= s.from && instant+secondsPerDay < s.to {
		return instant
	}
	instant := catalog.DateTime{Sec: wall}.In(s.zone).Unix()
	s.look(instant)
	return instant
}

// name returns the zone as Java spells it.
func (s *shifter) name() (string, error) {
	if s.fixed() && s.offset%60 == 0 {
		return time.Unix(0, 0).In(s.zone).Format("GMT-07:00"), nil
	}
	if _, err := options.ParseZone(s.zone.String()); err != nil {
		return "", fmt.Errorf("parquet: a file must name its zone: %w", err)
	}
	return s.zone.String(), nil
}

// floorDiv divides by a positive number, leaving a remainder that is not negative.
func floorDiv(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}
