package calendar_test

import (
	"testing"
	"time"

	"github.com/hivepipe/hivepipe/internal/calendar"
)

// The Julian calendar is walked back a day at a time from its last, 1582-10-04.
func TestFromHybridKeepsTheDate(t *testing.T) {
	const gregorianStart = -141427
	if got := calendar.FromHybrid(gregorianStart); got != gregorianStart {
		t.Errorf("1582-10-15 moved to day %d", got)
	}
	year, month, date := 1582, time.October, 4
	for day := int64(gregorianStart - 1); year > -5; day-- {
		if got, want := calendar.FromHybrid(day), time.Date(year, month, date, 0, 0, 0, 0, time.UTC).Unix()/86400; got != want {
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

func TestAnOffsetHoldsUntilTheClocksChange(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	change := time.Date(2024, time.March, 10, 7, 0, 0, 0, time.UTC).Unix()
	if o := calendar.OffsetAt(zone, change-1); o.Seconds != -5*3600 || !o.Holds(change-1) || o.Holds(change) || o.Fixed() {
		t.Errorf("just before summer time, got %+v", o)
	}
	const in1850 = -3786825600
	if got := calendar.OffsetAt(zone, in1850).Seconds; got != -(4*3600 + 56*60 + 2) {
		t.Errorf("local mean time is %d", got)
	}
	if o := calendar.LegacyOffsetAt(zone, in1850); o.Seconds != -5*3600 || o.Holds(calendar.Year1900) {
		t.Errorf("in 1850 Java has %+v", o)
	}
}
