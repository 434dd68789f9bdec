package transform

import (
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
)

// Eq is e = other. In every comparison, text is read as the other side's type.
func (e Expr) Eq(other any) Expr { return Call("=", e, other) }

// Ne is e <> other.
func (e Expr) Ne(other any) Expr { return Call("<>", e, other) }

// Lt is e < other.
func (e Expr) Lt(other any) Expr { return Call("<", e, other) }

// Le is e <= other.
func (e Expr) Le(other any) Expr { return Call("<=", e, other) }

// Gt is e > other.
func (e Expr) Gt(other any) Expr { return Call(">", e, other) }

// Ge is e >= other.
func (e Expr) Ge(other any) Expr { return Call(">=", e, other) }

// Between is e >= low AND e <= high.
func (e Expr) Between(low, high any) Expr { return Call("BETWEEN", e, low, high) }

// In is true if e equals one of the values, and otherwise NULL if any is NULL.
func (e Expr) In(values ...any) Expr { return Call("IN", append([]any{e}, values...)...) }

// Like matches all of e against a pattern, in which % is any text and _ any
// character. Call("LIKE", e, pattern, escape) adds an escape character.
func (e Expr) Like(pattern any) Expr { return Call("LIKE", e, pattern) }

// IsNull is e IS NULL.
func (e Expr) IsNull() Expr { return compose("IS NULL", e) }

// IsNotNull is e IS NOT NULL.
func (e Expr) IsNotNull() Expr { return Not(e.IsNull()) }

// IsTrue is e IS TRUE, which is never NULL.
func (e Expr) IsTrue() Expr { return compose("IS TRUE", e) }

// IsFalse is e IS FALSE, which is never NULL.
func (e Expr) IsFalse() Expr { return compose("IS FALSE", e) }

// IsDistinctFrom is e <> other, with NULL as a value like any other.
func (e Expr) IsDistinctFrom(other any) Expr { return Call("IS DISTINCT FROM", e, other) }

// And is false if any condition is, and otherwise NULL if any is. A row that
// one condition finds false is not shown to those after it.
func And(conditions ...Expr) Expr { return junction("AND", conditions) }

// Or is true if any condition is, and otherwise NULL if any is. A row that
// one condition finds true is not shown to those after it.
func Or(conditions ...Expr) Expr { return junction("OR", conditions) }

func junction(op string, conditions []Expr) Expr { return compose(op, slices.Clone(conditions)...) }

// Not negates a condition. NULL stays NULL.
func Not(condition Expr) Expr { return compose("NOT", condition) }

// Add is e + other: two numbers, or a time and an [Interval]. In all
// arithmetic on integers and decimals, a result out of range is an error.
func (e Expr) Add(other any) Expr { return Call("+", e, other) }

// Sub is e - other.
func (e Expr) Sub(other any) Expr { return Call("-", e, other) }

// Mul is e * other.
func (e Expr) Mul(other any) Expr { return Call("*", e, other) }

// Div is e / other. Of two integers it is an integer, rounded towards zero.
func (e Expr) Div(other any) Expr { return Call("/", e, other) }

// Mod is e % other, which has the sign of e.
func (e Expr) Mod(other any) Expr { return Call("%", e, other) }

// Neg is -e.
func (e Expr) Neg() Expr { return compose("-", e) }

// Concat is e || other.
func (e Expr) Concat(other any) Expr { return Call("||", e, other) }

// Cast converts e to t. A value that t cannot hold is an error, except that
// text is cut to the length of a varchar or char. The fields of a struct
// are taken by position.
func (e Expr) Cast(t catalog.Type) Expr { return e.convert(opCast, t) }

// TryCast is [Expr.Cast] with NULL in place of each value that fails.
func (e Expr) TryCast(t catalog.Type) Expr { return e.convert(opTryCast, t) }

func (e Expr) convert(op string, t catalog.Type) Expr {
	cast := compose(op, e)
	cast.typ = &t
	return cast
}

// Field is the named field of a struct, in any case.
func (e Expr) Field(name string) Expr { return Call(".", e, name) }

// Index is an element of an array, counted from 1, or the value of a key in a
// map. It is NULL if there is none.
func (e Expr) Index(key any) Expr { return Call("[]", e, key) }

// When is a branch of [Case].
type When struct {
	If   Expr
	Then any
}

// Case is the value of the first branch whose condition is true, or else
// otherwise, which may be nil. A branch is computed only for its own rows.
func Case(branches []When, otherwise any) Expr {
	var args []any
	for _, b := range branches {
		args = append(args, b.If, b.Then)
	}
	return Call("CASE", append(args, otherwise)...)
}

// Row is a struct of the values. Its fields take the names given by
// [Expr.As], and are otherwise EXPR$0, EXPR$1 and so on.
func Row(fields ...any) Expr { return Call("ROW", fields...) }

// Array is an array of the values, in their common type.
func Array(elements ...any) Expr { return Call("ARRAY", elements...) }

// Map is a map of alternating keys and values. Of equal keys the last counts.
func Map(keysAndValues ...any) Expr { return Call("MAP", keysAndValues...) }

// Interval is a whole number n of a unit from "NANOSECOND" to "YEAR". It can
// be added to or subtracted from a time, which moves along the wall clock.
func Interval(n any, unit string) Expr { return Call("INTERVAL", n, unit) }

// Extract is a part of a date or timestamp, as a BIGINT: a unit from
// "NANOSECOND" to "YEAR", or "DOW", "ISODOW", "DOY", "ISOYEAR", "DECADE",
// "CENTURY", "MILLENNIUM" or "EPOCH".
func Extract(part string, from Expr) Expr { return Call("EXTRACT", part, from) }
