package options

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on what the host has installed
)

type unit struct {
	size  int64
	names string
}

var durationUnits = []unit{
	{int64(24 * time.Hour), "d day days"},
	{int64(time.Hour), "h hour hours"},
	{int64(time.Minute), "m min mins minute minutes"},
	{int64(time.Second), "s sec secs second seconds"},
	{int64(time.Millisecond), " ms milli millis millisecond milliseconds"},
	{int64(time.Microsecond), "µs us micro micros microsecond microseconds"},
	{1, "ns nano nanos nanosecond nanoseconds"},
}

var sizeUnits = []unit{
	{1, " b bytes"},
	{1 << 10, "k kb kib kibibytes"},
	{1 << 20, "m mb mib mebibytes"},
	{1 << 30, "g gb gib gibibytes"},
	{1 << 40, "t tb tib tebibytes"},
}

// quantity reads digits followed by the name of a unit, which may be empty.
func quantity(text string, units []unit) (int64, bool) {
	name := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(text[:len(text)-len(name)], 10, 64)
	for _, u := range units {
		if slices.Contains(strings.Split(u.names, " "), strings.ToLower(strings.TrimSpace(name))) {
			return n * u.size, err == nil && n <= math.MaxInt64/u.size
		}
	}
	return 0, false
}

// ParseDuration reads "30s", "1 h", "10 min", "1h30m" or "PT1H". A bare number
// is milliseconds.
func ParseDuration(text string) (time.Duration, error) {
	if n, ok := quantity(text, durationUnits); ok {
		return time.Duration(n), nil
	}
	if d, err := time.ParseDuration(strings.TrimPrefix(strings.ToLower(text), "pt")); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a duration such as 30s, 10 min or 1 h", text)
}

// ParseSize reads "128MB" or "1 g", in powers of 1024. A bare number is bytes.
func ParseSize(text string) (int64, error) {
	if n, ok := quantity(text, sizeUnits); ok {
		return n, nil
	}
	return 0, fmt.Errorf("%q is not a size such as 512kb or 128MB", text)
}

var fixedZone = regexp.MustCompile(`^(?i:GMT|UTC|UT)?([+-])([01]?\d)(?::?([0-5]\d))?$`)

// ParseZone reads a zone as Java does: "Asia/Shanghai", "UTC", "GMT+08:00" or "+08".
func ParseZone(text string) (*time.Location, error) {
	if strings.EqualFold(text, "utc") || strings.EqualFold(text, "gmt") || text == "Z" {
		return time.UTC, nil
	}
	if m := fixedZone.FindStringSubmatch(text); m != nil {
		hours, _ := strconv.Atoi(m[2])
		minutes, _ := strconv.Atoi(m[3])
		offset := hours*3600 + minutes*60
		if m[1] == "-" {
			offset = -offset
		}
		return time.FixedZone(fmt.Sprintf("GMT%s%02d:%02d", m[1], hours, minutes), offset), nil
	}
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" || text == "Local" {
		return nil, fmt.Errorf("%q is not a time zone such as UTC, Asia/Shanghai or GMT+08:00", text)
	}
	return zone, nil
}
