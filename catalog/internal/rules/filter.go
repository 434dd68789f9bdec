package rules

import (
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/hivepath"
)

// Matcher is a filter made ready for one table.
type Matcher struct {
	// Names, unless nil, are the only partitions that can match: sorted, each
	// once, and meeting the conditions.
	Names []string

	tests [][]func(value string) bool // for each key
}

var outcomes = map[catalog.Op][]int{
	catalog.Equal: {0}, catalog.NotEqual: {-1, 1},
	catalog.Less: {-1}, catalog.LessOrEqual: {-1, 0},
	catalog.Greater: {1}, catalog.GreaterOrEqual: {0, 1},
}

// NewMatcher checks filter against t.
func NewMatcher(t catalog.Table, filter catalog.Filter) (*Matcher, error) {
	var p problems
	m := &Matcher{tests: make([][]func(string) bool, len(t.PartitionKeys))}
	for _, c := range filter.Where {
		key, wanted := t.PartitionKeys.Index(c.Key), outcomes[c.Op]
		if key < 0 {
			p.add("%q is not one of the partition keys (%s)", c.Key, strings.Join(t.PartitionKeys.Names(), ", "))
			continue
		}
		if wanted == nil {
			p.add("%q is not a comparison", c.Op)
		}
		compare, ok := comparer(t.PartitionKeys[key].Type, c.Value)
		if !ok {
			p.add("%q is not a value of partition key %s, of type %s", c.Value, c.Key, t.PartitionKeys[key].Type)
		}
		m.tests[key] = append(m.tests[key], func(value string) bool {
			order, ok := compare(value)
			return ok && value != hivepath.Default && slices.Contains(wanted, order)
		})
	}
	if err := p.err(); err != nil || filter.Values == nil {
		return m, err
	}
	m.Names = make([]string, 0, len(filter.Values))
	for _, values := range filter.Values {
		name, err := t.PartitionName(values...)
		if err != nil {
			return nil, err
		}
		if m.Match(Values(values)) {
			m.Names = append(m.Names, name)
		}
	}
	slices.Sort(m.Names)
	m.Names = slices.Compact(m.Names)
	return m, nil
}

// Match reports whether the values meet the filter's conditions. They may be
// those of the first keys only.
func (m *Matcher) Match(values []string) bool {
	for i, tests := range m.tests[:min(len(values), len(m.tests))] {
		for _, test := range tests {
			if !test(values[i]) {
				return false
			}
		}
	}
	return true
}

// MatchName is Match for a partition's name, or its first directories.
func (m *Matcher) MatchName(name string) bool {
	_, values, err := hivepath.Split(name)
	return err == nil && m.Match(values)
}
