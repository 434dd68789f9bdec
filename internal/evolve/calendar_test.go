package evolve_test

import (
	"testing"
	"time"

	"github.com/hivepipe/hivepipe/internal/evolve"
)

// The Julian calendar is walked back a day at a time from its last, 1582-10-04.
func TestFromHybridKeepsTheDate(t *testing.T) {
	const gregorianStart = -141427
	if got := evolve.FromHybrid(gregorianStart); got != gregorianStart {
		t.Errorf("1582-10-15 moved to day %d", got)
	}
	year, month, date := 1582, time.October, 4
	for day := int64(gregorianStart - 1); year > -5; day-- {
		if got, want := evolve.FromHybrid(day), time.Date(year, month, date, 0, 0, 0, 0, time.UTC).Unix()/86400; got != want {
			t.Fatalf("%d-%d-%d: got day %d, want %d", year, month, date, got, want)
		}
		if date--; date > 0 {
			continue
		}
		if month--; month == 0 {
			year, month = year-1, time.December
		}
		date = time.Date(2000+year%4, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	}
}
