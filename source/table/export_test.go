package table

import "time"

// WithClock returns s with another clock.
func (s Source) WithClock(now func() time.Time) Source {
	s.now = now
	return s
}
