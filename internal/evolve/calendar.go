package evolve

import "time"

// gregorianStart is 1582-10-15, in days from 1970.
const gregorianStart = -141427

// FromHybrid takes a day of the calendar that older Java writers use, which is
// Julian before 1582-10-15, and returns the day that has the same date in the
// proleptic Gregorian calendar. Both count from 1970.
func FromHybrid(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	// Years that start in March end on the leap day, and repeat every 1461 days.
	const march1OfYear0, cycle = -719470, 1461
	day -= march1OfYear0
	rest := (day%cycle + cycle) % cycle
	years := min(rest/365, 3)
	year, dayOfYear := (day-rest)/cycle*4+years, rest-365*years
	return time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
}
