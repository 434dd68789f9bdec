// Package partition decides which partition a row belongs to, how its
// directory is spelled, and what time it covers.
//
// A partition key gets its value from the column of that name, or from the
// row's event time through a [Scheme] such as [Hourly]. An [Extractor] goes
// the other way, from values to time, so that a partition can be marked
// complete when the watermark has passed it.
package partition

import (
	"cmp"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/hivepath"
	"github.com/hivepipe/hivepipe/internal/literal"
)

// Default is the value that stands for NULL and for the empty string.
const Default = hivepath.Default

// Path returns a partition's directory below its table, with Hive's escaping:
// "dt=2024-03-01/at=10%3A30". Whatever the values, it stays inside the table.
func Path(keys, values []string) string { return hivepath.Join(keys, values) }

// ParsePath reverses [Path].
func ParsePath(path string) (keys, values []string, err error) { return hivepath.Split(path) }

// Reached returns the instant from which clocks in zone never again show a
// time before d. So an hour that daylight saving repeats ends after its second
// pass, and a day may last 23 or 25 hours. A nil zone is UTC.
func Reached(d catalog.DateTime, zone *time.Location) time.Time {
	zone = cmp.Or(zone, time.UTC)
	before := catalog.DateTime{Sec: d.Sec - 1, Nsec: d.Nsec}
	last := before.In(zone)
	_, offset := last.Add(24 * time.Hour).Zone()
	if again := time.Unix(before.Sec-int64(offset), before.Nsec).In(zone); catalog.DateTimeOf(again) == before {
		last = again
	}
	return last.Add(time.Second).UTC()
}

// Value returns text as the value of a partition key of type t, in the
// spelling that rows get: "09" is "9" for an int, and "" is [Default].
func Value(t catalog.Type, text string) (string, error) {
	if text == "" || text == Default {
		return Default, nil
	}
	b := column.NewBuilder(nil, t)
	defer b.Release()
	if err := new(literal.Parser).Into(b, []byte(text)); err != nil {
		return "", err
	}
	arr := b.NewArray()
	defer arr.Release()
	if arr.IsNull(0) {
		return Default, nil
	}
	return string(literal.Append(nil, t, arr, 0)), nil
}
