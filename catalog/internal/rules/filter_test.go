package rules_test

import (
	"testing"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/rules"
)

func TestConditionsCompareInTheOrderOfTheKeysType(t *testing.T) {
	for _, test := range []struct {
		kind, value string
		op          catalog.Op
		operand     string
		want        bool
	}{
		{"string", "10", catalog.Less, "9", true},
		{"int", "10", catalog.Less, "9", false},
		{"bigint", "9007199254740993", catalog.Greater, "9007199254740992", true},
		{"int", "ten", catalog.NotEqual, "9", false},
		{"double", "1e2", catalog.Equal, "100.0", true},
		{"decimal(4,2)", "1.10", catalog.Equal, "1.1", true},
		{"decimal(4,2)", "1.10", catalog.Less, "1.1001", true},
		{"decimal(4,2)", "99.99", catalog.Less, "100000", true},
		{"date", "2024-3-9", catalog.Less, "2024-03-10", true},
		{"date", "2024-03-10", catalog.GreaterOrEqual, "2024-03-10 00:00:01", false},
		{"timestamp", "2024-03-01 10:00:00.0", catalog.Equal, "2024-03-01T10:00:00", true},
		{"boolean", "TRUE", catalog.Greater, "false", true},
		{"char(4)", "ab  ", catalog.Equal, "ab", true},
	} {
		table := catalog.Table{PartitionKeys: catalog.MustParseSchema("k " + test.kind)}
		m, err := rules.NewMatcher(table, catalog.Filter{Where: []catalog.Condition{{Key: "k", Op: test.op, Value: test.operand}}})
		if err != nil || m.Match([]string{test.value}) != test.want {
			t.Errorf("%v: got %v, or the opposite", test, err)
		}
	}
}
