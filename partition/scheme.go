package partition

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/javatime"
)

// Scheme gives partition keys their values from a row's event time. It is
// also the [Extractor] of those values. Keys that it does not name take theirs
// from columns.
type Scheme []TimeKey

// TimeKey is a partition key that shows a part of the event time.
type TimeKey struct {
	Name string
	// Pattern is a java.time pattern, such as "yyyyMMdd".
	Pattern string
}

// Hourly returns the scheme of partitions such as dt=2024-03-01/hr=09.
func Hourly(dateKey, hourKey string) Scheme {
	return append(Daily(dateKey), TimeKey{hourKey, "HH"})
}

// Daily returns the scheme of partitions such as dt=2024-03-01.
func Daily(dateKey string) Scheme { return Scheme{{dateKey, "yyyy-MM-dd"}} }

// Span implements [Extractor].
func (s Scheme) Span(keys, values []string) (Span, error) {
	var template, formatter []string
	for _, k := range s {
		template, formatter = append(template, "$"+k.Name), append(formatter, k.Pattern)
	}
	return Pattern{strings.Join(template, " "), strings.Join(formatter, " ")}.Span(keys, values)
}

// Values returns the partition of a table with these keys that holds time t.
// It fails unless the scheme gives every key its value.
func (s Scheme) Values(keys catalog.Schema, t catalog.DateTime) ([]string, error) {
	patterns, err := s.compile(keys)
	if err != nil {
		return nil, err
	}
	values := make([]string, len(keys))
	for i, pattern := range patterns {
		if pattern == nil {
			return nil, fmt.Errorf("partition key %s does not come from the event time", keys[i].Name)
		}
		values[i] = show(pattern, keys[i].Type, t)
	}
	return values, nil
}

// Gives reports whether the scheme gives the named key its value.
func (s Scheme) Gives(key string) bool {
	return slices.ContainsFunc(s, func(k TimeKey) bool { return strings.EqualFold(k.Name, key) })
}

// compile returns the pattern of each key, or nil for one that a column gives.
func (s Scheme) compile(keys catalog.Schema) ([]*javatime.Pattern, error) {
	patterns := make([]*javatime.Pattern, len(keys))
	var errs []error
	for _, k := range s {
		i := keys.Index(k.Name)
		pattern, err := javatime.Compile(k.Pattern, javatime.Modern)
		switch {
		case i < 0:
			err = fmt.Errorf("the table's partition keys are [%s]", strings.Join(keys.Names(), ", "))
		case err == nil:
			patterns[i], err = pattern, holds(keys[i].Type, pattern)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("partition key %s: %w", k.Name, err))
		}
	}
	return patterns, errors.Join(errs...)
}

// holds checks that Hive would not read the pattern's values as NULL.
func holds(t catalog.Type, pattern *javatime.Pattern) error {
	sample := show(pattern, t, catalog.DateTime{Sec: 1703980799})
	_, notNumber := strconv.ParseInt(sample, 10, 64)
	switch {
	case t.Kind.IsText() && (t.Length == 0 || len(sample) <= t.Length):
	case t.Kind.IsInteger() && notNumber == nil:
	case t.Kind == catalog.Date && pattern.String() == "yyyy-MM-dd":
	default:
		return fmt.Errorf("its type %s cannot hold %q", t, sample)
	}
	return nil
}

// show formats t for a key. Hive spells the numbers of integer keys unpadded.
func show(pattern *javatime.Pattern, key catalog.Type, t catalog.DateTime) string {
	text := string(pattern.Append(nil, t.UTC()))
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && key.Kind.IsInteger() {
		return strconv.FormatInt(n, 10)
	}
	return text
}
