package transform

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/calendar"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/javatime"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/nocopy"
	"github.com/hivepipe/hivepipe/internal/options"
)

var timeTextFunctions = map[string]function{
	"DATE_FORMAT":    {"value text", bindDateFormat},
	"FROM_UNIXTIME":  {"number text?", bindFromUnixTime},
	"UNIX_TIMESTAMP": {"value? text?", bindUnixTimestamp},
	"TO_TIMESTAMP":   {"text text?", bindToTimestamp},
	"TO_DATE":        {"text text?", bindToDate},
	"CONVERT_TZ":     {"text text text", bindConvertZone},
}

const defaultTimePattern = "yyyy-MM-dd HH:mm:ss"

// formatter formats times, but each hour (say) of a chunk only once if the
// pattern shows nothing finer.
type formatter struct {
	pattern *javatime.Pattern
	zone    *time.Location
	text    *arena
	// period is the seconds over which the text stays the same, or 0.
	period int64
	// recent is indexed by a period's number, so that neighbours never collide.
	recent [256]formatted
	last   *formatted
}

type formatted struct {
	start int64
	round uint64 // 1 + that of the arena which holds the text
	text  string
}

func (b *binder) formatters(dialect javatime.Dialect) func(pattern string) (*formatter, error) {
	zone, text := b.env.Zone, b.text
	return func(pattern string) (*formatter, error) {
		p, err := javatime.Compile(pattern, dialect)
		if err != nil {
			return nil, err
		}
		f := &formatter{pattern: p, zone: zone, text: text}
		f.last = &f.recent[0]
		if unit := p.Finest(); unit >= javatime.Second {
			next, _ := min(unit, javatime.Day).Add(catalog.DateTime{}, 1)
			f.period = next.Sec
		}
		return f, nil
	}
}

func (f *formatter) format(t catalog.DateTime) (string, error) {
	round := f.text.round + 1
	if uint64(t.Sec-f.last.start) < uint64(f.period) && f.last.round == round {
		return f.last.text, nil
	}
	if f.period == 0 {
		return f.write(t), nil
	}
	n := calendar.Floor(t.Sec, f.period)
	if f.last = &f.recent[uint8(n)]; f.last.start != n*f.period || f.last.round != round {
		*f.last = formatted{n * f.period, round, f.write(t)}
	}
	return f.last.text, nil
}

func (f *formatter) write(t catalog.DateTime) string {
	if f.pattern.Zoned() {
		return f.writeInstant(t.In(f.zone))
	}
	return f.writeInstant(t.UTC())
}

func (f *formatter) writeInstant(t time.Time) string {
	return f.text.keep(f.pattern.Append(f.text.spare(), t))
}

func bindDateFormat(b *binder, args []*node) *node {
	x, dialect := args[0], javatime.Modern
	if x.typ.Kind.IsText() {
		x, dialect = b.convert(x, timestampType, opTryCast), javatime.Legacy
	}
	x = b.cast(b.coerce(x, "time", 0), timestampType)
	n := mapPrepared(b, stringType, x, args[1], b.formatters(dialect), (*formatter).format)
	if pattern, ok := constantOf[string](args[1]); ok && x.column > 0 {
		if f, err := b.formatters(dialect)(pattern); err == nil && f.period > 1 {
			n.whole = func(dst *column.Builder, columns []arrow.Array) {
				f.appendRuns(dst, columns[x.column-1].(*catalog.TimestampArray))
			}
		}
	}
	return n
}

// appendRuns formats a column a run at a time: a stream's neighbouring rows are
// mostly of one hour, and its partition values should cost next to nothing.
func (f *formatter) appendRuns(dst *column.Builder, arr *catalog.TimestampArray) {
	defer f.text.reset()
	times, hasNulls := arr.Values(), arr.NullN() > 0
	for i := 0; i < len(times); {
		if hasNulls && arr.IsNull(i) {
			dst.AppendNull()
			i++
			continue
		}
		text, _ := f.format(times[i])
		end, start, period := i+1, f.last.start, uint64(f.period)
		for end < len(times) && uint64(times[end].Sec-start) < period && (!hasNulls || arr.IsValid(end)) {
			end++
		}
		dst.AppendRepeated(text, end-i)
		i = end
	}
}

func bindFromUnixTime(b *binder, args []*node) *node {
	parser := &literal.Parser{Zone: b.env.Zone}
	seconds, pattern := b.convert(args[0], bigIntType, opTryCast), b.orDefault(args, 1, defaultTimePattern)
	return mapPrepared(b, stringType, seconds, pattern, b.formatters(javatime.Legacy), func(f *formatter, n int64) (string, error) {
		switch t, err := parser.Instant(n, 0); {
		case err != nil:
			return "", errNull
		case f.pattern.Zoned(): // a wall clock would not say which of a repeated hour it is
			return f.writeInstant(time.Unix(n, 0).In(f.zone)), nil
		default:
			return f.format(t)
		}
	})
}

func patternsOf(dialect javatime.Dialect) func(string) (*javatime.Pattern, error) {
	return func(pattern string) (*javatime.Pattern, error) { return javatime.Compile(pattern, dialect) }
}

func bindUnixTimestamp(b *binder, args []*node) *node {
	zone := b.env.Zone
	switch {
	case len(args) == 0:
		return clock(b, bigIntType, time.Time.Unix)
	case isTime(args[0].typ):
		return b.extract("EPOCH", args[0])
	}
	text := b.coerce(args[0], "text", 0)
	if len(args) == 1 {
		return map1(b, bigIntType, text, instantsIn(func() *time.Location { return zone }))
	}
	return mapPrepared(b, bigIntType, text, args[1], patternsOf(javatime.Legacy), func(p *javatime.Pattern, s string) (int64, error) {
		if parsed, ok := p.Parse(s); ok {
			return parsed.Instant(zone).Unix(), nil
		}
		return 0, errNull
	})
}

// instantsIn returns a reader of Unix seconds, for text that is on the clocks
// of zone unless it has an offset. Bad text is NULL.
func instantsIn(zone func() *time.Location) func(string) (int64, error) {
	var utc literal.Parser
	return func(s string) (int64, error) {
		switch t, zoned, err := utc.Timestamp(nocopy.StringBytes(s)); {
		case err != nil:
			return 0, errNull
		case zoned:
			return t.Sec, nil
		default:
			return t.In(zone()).Unix(), nil
		}
	}
}

// parseTime reads args[0] by the pattern in args[1], if there is one and it
// fits, and otherwise as a cast does. Bad text is NULL.
func (b *binder) parseTime(args []*node) *node {
	if len(args) == 1 {
		return b.convert(args[0], timestampType, opTryCast)
	}
	parser := &literal.Parser{Zone: b.env.Zone}
	return mapPrepared(b, timestampType, args[0], args[1], patternsOf(javatime.Modern), func(p *javatime.Pattern, s string) (t catalog.DateTime, err error) {
		switch parsed, ok := p.Parse(s); {
		case !ok:
			t, _, err = parser.Timestamp(nocopy.StringBytes(s))
		case parsed.Zoned:
			t, err = parser.Instant(parsed.Clock.Sec-int64(parsed.Offset), parsed.Clock.Nsec)
		default:
			t = parsed.Clock
		}
		if err != nil {
			return t, errNull
		}
		return t, nil
	})
}

func bindToTimestamp(b *binder, args []*node) *node {
	return b.roundTime(b.parseTime(args), javatime.Millisecond, downwards)
}

func bindToDate(b *binder, args []*node) *node { return b.cast(b.parseTime(args), dateType) }

func bindConvertZone(b *binder, args []*node) *node {
	sources, targets := prepared(b, args[1], options.ParseZone), prepared(b, args[2], options.ParseZone)
	f, err := b.formatters(javatime.Legacy)(defaultTimePattern)
	b.check(err)
	var source *time.Location
	read := instantsIn(func() *time.Location { return source })
	return map3(b, stringType, args[0], args[1], args[2], func(s, from, to string) (_ string, err error) {
		if source, err = sources(from); err != nil {
			return "", err
		}
		target, err := targets(to)
		if err != nil {
			return "", err
		}
		seconds, err := read(s)
		if err != nil {
			return "", err
		}
		return f.format(catalog.DateTimeOf(time.Unix(seconds, 0).In(target)))
	})
}
