package transform

import (
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/javatime"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var timeFunctions = map[string]function{
	"NOW":                   {"", bindNow},
	"PROCTIME":              {"", bindNow},
	"CURRENT_TIMESTAMP":     {"integer?", bindNow},
	"CURRENT_ROW_TIMESTAMP": {"", bindNow},
	"LOCALTIMESTAMP":        {"integer?", bindNow},
	"CURRENT_DATE":          {"", func(b *binder, _ []*node) *node { return b.cast(bindNow(b, nil), dateType) }},
	"INTERVAL":              {"integer text", func(b *binder, args []*node) *node { return b.interval(args[0], args[1]) }},
	"TIMESTAMPADD":          {"text integer time", func(b *binder, args []*node) *node { return b.shift(args[2], b.interval(args[1], args[0])) }},
	"TIMESTAMPDIFF":         {"text time time", bindTimestampDiff},
	"TO_TIMESTAMP_LTZ":      {"number integer?", bindFromEpoch},
	"EXTRACT":               {"text time", func(b *binder, args []*node) *node { return b.extract(need[string](b, args[0], "the part"), args[1]) }},
	"YEAR":                  extracting("YEAR"),
	"QUARTER":               extracting("QUARTER"),
	"MONTH":                 extracting("MONTH"),
	"WEEK":                  extracting("WEEK"),
	"DAY":                   extracting("DAY"),
	"DAYOFMONTH":            extracting("DAY"),
	"DAYOFYEAR":             extracting("DOY"),
	"DAYOFWEEK":             extracting("DOW"),
	"HOUR":                  extracting("HOUR"),
	"MINUTE":                extracting("MINUTE"),
	"SECOND":                extracting("SECOND"),
}

var errYears = errors.New("the time is outside the years 1 to 9999")

func inYears(t catalog.DateTime, ok bool) (catalog.DateTime, error) {
	if !ok {
		return t, errYears
	}
	return t, nil
}

// clock makes a node of some reading of the time at which the batch is computed.
func clock[T comparable](b *binder, t catalog.Type, read func(now time.Time) T) *node {
	env := b.env
	return b.volatile(t, func(f *frame, rows []int32, out *vector) error {
		if !f.haveNow {
			f.now, f.haveNow = env.Now().In(env.Zone), true
		}
		value, results := read(f.now), values[T](out)
		for _, i := range rows {
			results[i] = value
		}
		return nil
	})
}

func bindNow(b *binder, _ []*node) *node {
	return clock(b, timestampType, func(now time.Time) catalog.DateTime {
		return javatime.Millisecond.Floor(catalog.DateTimeOf(now))
	})
}

func (b *binder) unit(name *node) javatime.Unit {
	text := need[string](b, name, "a unit of time")
	unit, ok := javatime.ParseUnit(text)
	if !ok {
		b.fail("%q is no unit of time, such as HOUR or DAY", text)
	}
	return unit
}

func (b *binder) interval(count, unit *node) *node { return retype(count, intervalOf(b.unit(unit)), 0) }

// keepDate returns result as a date, if x is one and the unit is at least a day.
func (b *binder) keepDate(result, x *node, unit javatime.Unit) *node {
	if x.typ.Kind == catalog.Date && unit >= javatime.Day {
		return b.cast(result, dateType)
	}
	return result
}

func (b *binder) shift(x, interval *node) *node {
	unit := unitOf(interval.typ)
	return b.keepDate(map2(b, timestampType, b.cast(x, timestampType), interval, func(t catalog.DateTime, n int64) (catalog.DateTime, error) {
		return inYears(unit.Add(t, n))
	}), x, unit)
}

func (b *binder) roundTime(x *node, unit javatime.Unit, mode rounding) *node {
	return b.keepDate(map1(b, timestampType, b.cast(x, timestampType), func(t catalog.DateTime) (catalog.DateTime, error) {
		floor := unit.Floor(t)
		if mode == downwards || floor == t {
			return inYears(floor, literal.InRange(floor))
		}
		return inYears(unit.Add(floor, 1))
	}), x, unit)
}

func bindTimestampDiff(b *binder, args []*node) *node {
	unit := b.unit(args[0])
	return map2(b, bigIntType, b.cast(args[1], timestampType), b.cast(args[2], timestampType), func(from, to catalog.DateTime) (int64, error) {
		if n, ok := unit.Between(from, to); ok {
			return n, nil
		}
		return 0, errOverflow
	})
}

func bindFromEpoch(b *binder, args []*node) *node {
	x, digits := args[0], need[int64](b, b.orDefault(args, 1, 3), "the precision")
	if digits < 0 || digits > 9 || digits%3 != 0 {
		b.fail("the precision must be 0 for seconds, or 3, 6 or 9 for their fractions")
	}
	unit := time.Duration(decimal128.GetScaleMultiplier(int(9 - digits)).LowBits())
	parser := &literal.Parser{Zone: b.env.Zone, EpochUnit: unit}
	b.lenient = true
	defer func() { b.lenient = false }()
	if x.typ.Kind.IsInteger() {
		return map1(b, timestampType, x, func(n int64) (catalog.DateTime, error) { return parser.Instant(literal.SplitEpoch(n, unit)) })
	}
	text := b.cast(b.convert(x, catalog.DecimalOf(catalog.MaxPrecision, 9), opTryCast), stringType)
	return map1(b, timestampType, text, func(s string) (catalog.DateTime, error) { return parser.Epoch(nocopy.StringBytes(s)) })
}

func extracting(part string) function {
	return function{"time", func(b *binder, args []*node) *node { return b.extract(part, args[0]) }}
}

var timeParts = map[string]func(time.Time) int{
	"MILLENNIUM":  func(t time.Time) int { return (t.Year() + 999) / 1000 },
	"CENTURY":     func(t time.Time) int { return (t.Year() + 99) / 100 },
	"DECADE":      func(t time.Time) int { return t.Year() / 10 },
	"YEAR":        time.Time.Year,
	"ISOYEAR":     func(t time.Time) int { year, _ := t.ISOWeek(); return year },
	"QUARTER":     func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"MONTH":       func(t time.Time) int { return int(t.Month()) },
	"WEEK":        func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"DOY":         time.Time.YearDay,
	"DAY":         time.Time.Day,
	"DOW":         func(t time.Time) int { return int(t.Weekday()) + 1 },
	"ISODOW":      func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"HOUR":        time.Time.Hour,
	"MINUTE":      time.Time.Minute,
	"SECOND":      time.Time.Second,
	"MILLISECOND": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	"MICROSECOND": func(t time.Time) int { return t.Nanosecond() / 1e3 },
	"NANOSECOND":  time.Time.Nanosecond,
}

func (b *binder) extract(part string, x *node) *node {
	x = b.cast(x, timestampType)
	if zone := b.env.Zone; strings.EqualFold(part, "EPOCH") {
		return map1(b, bigIntType, x, func(t catalog.DateTime) (int64, error) { return t.In(zone).Unix(), nil })
	}
	read, ok := timeParts[strings.TrimSuffix(strings.ToUpper(part), "S")]
	if !ok {
		b.fail("%q is no part of a time, such as HOUR or DOW", part)
	}
	return map1(b, bigIntType, x, func(t catalog.DateTime) (int64, error) { return int64(read(t.UTC())), nil })
}
