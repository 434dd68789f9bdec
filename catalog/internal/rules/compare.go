package rules

import (
	"cmp"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/literal"
)

// comparison orders a partition value against a fixed one. A value that is not
// of the key's type is NULL to Hive, and has no order.
type comparison func(value string) (order int, ok bool)

// comparer returns the comparison with operand, if that is a value of type t.
func comparer(t catalog.Type, operand string) (comparison, bool) {
	switch {
	case t.Kind.IsInteger():
		return compareAs(operand, literal.ParseInt, cmp.Compare)
	case t.Kind == catalog.Float, t.Kind == catalog.Double:
		return compareAs(operand, func(text []byte) (float64, error) { return literal.ParseFloat(text, 64) }, cmp.Compare)
	case t.Kind == catalog.Decimal:
		// The spare digits go to both sides of the point, for an operand that
		// is finer or larger than the key's values.
		scale := t.Scale + (catalog.MaxPrecision-t.Precision)/2
		return compareAs(operand, func(text []byte) (decimal128.Num, error) {
			return literal.ParseDecimal(text, catalog.MaxPrecision, scale)
		}, decimal128.Num.Cmp)
	case t.Kind == catalog.Date, t.Kind == catalog.Timestamp:
		return compareAs(operand, literal.ParseTimestamp, catalog.DateTime.Compare)
	case t.Kind == catalog.Boolean:
		return compareAs(operand, literal.ParseBool, compareBools)
	case t.Kind == catalog.Char:
		return compareAs(operand, func(text []byte) (string, error) { return strings.TrimRight(string(text), " "), nil }, strings.Compare)
	}
	return func(value string) (int, bool) { return strings.Compare(value, operand), true }, true
}

func compareAs[T any](operand string, parse func([]byte) (T, error), compare func(a, b T) int) (comparison, bool) {
	fixed, err := parse([]byte(operand))
	return func(value string) (int, bool) {
		v, err := parse([]byte(value))
		return compare(v, fixed), err == nil
	}, err == nil
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
