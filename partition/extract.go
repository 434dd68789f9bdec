package partition

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/javatime"
)

// Span is the time that a partition covers, on the wall clock of the
// pipeline's zone. End is the first time after it.
type Span struct{ Start, End catalog.DateTime }

// Extractor tells the time that a partition covers. It is safe for concurrent use.
type Extractor interface {
	// Span is given a value for each key, and fails if they are no time.
	Span(keys, values []string) (Span, error)
}

// ExtractorFunc is a function that is an [Extractor].
type ExtractorFunc func(keys, values []string) (Span, error)

// Span calls f.
func (f ExtractorFunc) Span(keys, values []string) (Span, error) { return f(keys, values) }

// Pattern is the [Extractor] of Flink's partition.time-extractor options.
//
// A span lasts one of the finest unit that a key supplies: "$dt $hr:00:00"
// spans an hour, "$dt" a day and "$y-$m-01" a month.
type Pattern struct {
	// Template is text in which $key stands for that key's value. Keys match
	// in any case, the longest first. Empty means the first partition value.
	Template string
	// Formatter is the java.time pattern that reads the text, such as
	// "yyyyMMdd HH". Empty means the usual spellings: 2024-03-01, 2024/03/01,
	// 20240301 or 2024-03, and after a day perhaps 9, 09:30, 0930 or 09:30:00.5.
	Formatter string
}

// usualFormats holds each usual spelling of a date with each of a clock.
var usualFormats = sync.OnceValue(func() []*javatime.Pattern {
	patterns := []string{"yyyy-M[-d]", "yyyy/M[/d]", "yyyyMMdd", "yyyyMMddHH[:mm[:ss]]", "yyyyMMddHHmm", "yyyyMMddHHmmss"}
	for _, date := range []string{"yyyy-M-d", "yyyy/M/d", "yyyyMMdd"} {
		for _, between := range []string{" ", "'T'", "-", "_", "/"} {
			patterns = append(patterns, date+between+"H[:m[:s[.S]]]", date+between+"HHmm", date+between+"HHmmss")
		}
	}
	formats := make([]*javatime.Pattern, len(patterns))
	for i, p := range patterns {
		formats[i] = javatime.MustCompile(p, javatime.Modern)
	}
	return formats
})

// Validate reports what is wrong with p for a table with these partition keys.
func (p Pattern) Validate(keys []string) error {
	_, _, templateErr := p.expand(keys, keys)
	_, formatErr := p.formats()
	return errors.Join(templateErr, formatErr)
}

// Span implements [Extractor].
func (p Pattern) Span(keys, values []string) (Span, error) {
	text, supplied, templateErr := p.expand(keys, values)
	formats, formatErr := p.formats()
	if err := errors.Join(templateErr, formatErr); err != nil {
		return Span{}, err
	}
	for _, format := range formats {
		if parsed, ok := format.Parse(text); ok {
			return spanOf(&parsed, text, supplied)
		}
	}
	if p.Formatter == "" {
		return Span{}, fmt.Errorf("partition time %q is not a time such as 2024-03-01 09:00:00; another spelling needs a formatter", text)
	}
	return Span{}, fmt.Errorf("partition time %q is not a time of the form %q", text, p.Formatter)
}

func spanOf(parsed *javatime.Parsed, text string, supplied []byteRange) (Span, error) {
	finest, found := javatime.Year, false
	for _, r := range supplied {
		if unit, ok := parsed.Finest(r.start, r.end); ok {
			finest, found = min(finest, unit), true
		}
	}
	switch {
	case !found:
		return Span{}, fmt.Errorf("no part of partition time %q comes from a partition value", text)
	case !parsed.HasYear():
		return Span{}, fmt.Errorf("partition time %q has no year", text)
	}
	end, _ := finest.Add(parsed.Clock, 1) // 9999-12-31 ends in the year 10000
	return Span{Start: parsed.Clock, End: end}, nil
}

func (p Pattern) formats() ([]*javatime.Pattern, error) {
	if p.Formatter == "" {
		return usualFormats(), nil
	}
	format, err := javatime.Compile(p.Formatter, javatime.Modern)
	if err != nil {
		return nil, fmt.Errorf("partition time formatter: %w", err)
	}
	return []*javatime.Pattern{format}, nil
}

type byteRange struct{ start, end int }

// expand fills in the template, and says where the values went.
func (p Pattern) expand(keys, values []string) (text string, supplied []byteRange, err error) {
	switch {
	case len(keys) == 0 || len(keys) != len(values):
		return "", nil, fmt.Errorf("a partition time needs partition keys and a value for each; got %d and %d", len(keys), len(values))
	case p.Template == "":
		return values[0], []byteRange{{0, len(values[0])}}, nil
	}
	text, rest, more := strings.Cut(p.Template, "$")
	if !more {
		return "", nil, fmt.Errorf("partition time template %q names no key, as $%s would", p.Template, keys[0])
	}
	for more {
		i := longestKey(keys, rest)
		if i < 0 {
			return "", nil, fmt.Errorf("partition time template %q: no key at %q; the keys are %s",
				p.Template, "$"+rest, strings.Join(keys, ", "))
		}
		supplied = append(supplied, byteRange{len(text), len(text) + len(values[i])})
		var literal string
		literal, rest, more = strings.Cut(rest[len(keys[i]):], "$")
		text += values[i] + literal
	}
	return text, supplied, nil
}

// longestKey returns the index of the longest key that starts text, or -1.
func longestKey(keys []string, text string) int {
	best := -1
	for i, key := range keys {
		if len(key) <= len(text) && strings.EqualFold(text[:len(key)], key) && (best < 0 || len(key) > len(keys[best])) {
			best = i
		}
	}
	return best
}
