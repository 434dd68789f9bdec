// Package javatime formats and parses wall-clock times with Java's pattern
// letters, and does calendar arithmetic on them. Names and weeks are those of
// Java's US locale: a week starts on Sunday, and week 1 holds January 1.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// Dialect says which of Java's two pattern languages a pattern is in.
type Dialect uint8

const (
	// Modern is java.time's: S is fraction digits, u is the year, and brackets
	// enclose an optional section.
	Modern Dialect = iota
	// Legacy is SimpleDateFormat's: S is milliseconds and u is the weekday.
	// Parsing lets fields overflow into the next and ignores trailing text.
	Legacy
)

// maxPattern bounds a pattern's bytes, and with them its nesting.
const maxPattern = 256

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	text    string
	dialect Dialect
	items   []item
	finest  Unit
	zoned   bool
}

type field uint8

const (
	verbatim field = iota
	optional
	year
	weekYear
	quarter
	month
	week
	dayOfYear
	day
	weekdayName
	weekdayNumber
	halfDay
	hour     // 0 to 23
	hour1    // 1 to 24
	halfHour // 0 to 11
	clock    // 1 to 12
	minute
	second
	milli
	fraction
	offset
	zoneName
	fieldCount
)

// fields gives the unit that each field counts, and its most digits.
var fields = [fieldCount]struct {
	unit   Unit
	digits int
}{
	year: {Year, 4}, weekYear: {Year, 4}, quarter: {Quarter, 1}, month: {Month, 2}, week: {Week, 2},
	dayOfYear: {Day, 3}, day: {Day, 2}, weekdayName: {Day, 0}, weekdayNumber: {Day, 1}, halfDay: {Hour, 0},
	hour: {Hour, 2}, hour1: {Hour, 2}, halfHour: {Hour, 2}, clock: {Hour, 2}, minute: {Minute, 2},
	second: {Second, 2}, milli: {Millisecond, 3}, fraction: {Nanosecond, 9},
	offset: {Second, 0}, zoneName: {Second, 0},
}

var letters = map[byte]field{
	'y': year, 'u': year, 'Y': weekYear, 'Q': quarter, 'q': quarter, 'M': month, 'L': month, 'w': week,
	'D': dayOfYear, 'd': day, 'E': weekdayName, 'a': halfDay, 'H': hour, 'k': hour1, 'K': halfHour,
	'h': clock, 'm': minute, 's': second, 'S': fraction, 'X': offset, 'x': offset, 'Z': offset, 'z': zoneName,
}

type item struct {
	field  field
	letter byte
	count  int
	text   string // of a literal
	items  []item // of an optional section
	// packed is set for a number that touches another, and reserve is the
	// digits that those after it need.
	packed  bool
	reserve int
}

func (it *item) numeric() bool {
	return fields[it.field].digits > 0 && (it.field != month && it.field != quarter || it.count < 3)
}

// unit returns the longest unit within which the item's text cannot change.
func (it *item) unit() Unit {
	switch {
	case it.field == weekYear:
		return Week
	case it.field == fraction && it.count <= 3:
		return Millisecond
	}
	return fields[it.field].unit
}

// Compile reads a pattern such as "yyyy-MM-dd HH:mm:ss".
func Compile(text string, dialect Dialect) (*Pattern, error) {
	if len(text) > maxPattern {
		return nil, fmt.Errorf("date pattern %.40q is longer than %d bytes", text, maxPattern)
	}
	p := &Pattern{text: text, dialect: dialect, finest: Year}
	items, rest, err := p.compile(text)
	if err == nil && rest != "" {
		err = errors.New("a ] has no [")
	}
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", text, err)
	}
	p.items = items
	return p, nil
}

// MustCompile is [Compile] for a constant. It panics on an error.
func MustCompile(text string, dialect Dialect) *Pattern {
	p, err := Compile(text, dialect)
	if err != nil {
		panic(err)
	}
	return p
}

// String returns the pattern's text.
func (p *Pattern) String() string { return p.text }

// Finest returns the finest unit that the pattern shows. If that is a day or
// longer, all times of one day format alike; otherwise all within one unit do.
func (p *Pattern) Finest() Unit { return p.finest }

// Zoned reports whether the pattern shows an offset or a zone.
func (p *Pattern) Zoned() bool { return p.zoned }

// compile reads items up to the end or an unmatched ].
func (p *Pattern) compile(text string) (items []item, rest string, err error) {
	for text != "" && (text[0] != ']' || p.dialect == Legacy) {
		var it item
		switch c := text[0]; {
		case c == '[' && p.dialect == Modern:
			it.field = optional
			it.items, text, err = p.compile(text[1:])
			text = strings.TrimPrefix(text, "]")
		case c == '\'':
			it.text, text, err = unquote(text)
		case c|0x20 >= 'a' && c|0x20 <= 'z':
			count := len(text) - len(strings.TrimLeft(text, text[:1]))
			it, err = p.letter(c, count)
			text = text[count:]
		default:
			it.text, text = text[:1], text[1:]
		}
		if err != nil {
			return nil, "", err
		}
		items = append(items, it)
	}
	for i := len(items) - 2; i >= 0; i-- {
		if it, next := &items[i], &items[i+1]; it.numeric() && next.numeric() {
			it.packed, next.packed, it.reserve = true, true, next.reserve+next.count
		}
	}
	return items, text, nil
}

func (p *Pattern) letter(c byte, count int) (item, error) {
	f, ok := letters[c]
	switch {
	case !ok:
		return item{}, fmt.Errorf("unknown letter %c; put plain text in single quotes", c)
	case p.dialect == Legacy && c == 'u':
		f = weekdayNumber
	case p.dialect == Legacy && c == 'S':
		f = milli
	case f == fraction && count > 9:
		return item{}, errors.New("a fraction has at most 9 digits")
	}
	it := item{field: f, letter: c, count: count}
	p.finest, p.zoned = min(p.finest, it.unit()), p.zoned || f >= offset
	return it, nil
}

// unquote reads quoted text, in and outside of which two quotes stand for one.
func unquote(text string) (plain, rest string, err error) {
	if strings.HasPrefix(text, "''") {
		return "'", text[2:], nil
	}
	var parts []string
	for strings.HasPrefix(text, "'") {
		part, after, closed := strings.Cut(text[1:], "'")
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		parts, text = append(parts, part), after
	}
	return strings.Join(parts, "'"), text, nil
}
