package transform

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var numberFunctions = map[string]function{
	"+":        {"operand operand?", bindPlus},
	"-":        {"operand operand?", bindMinus},
	"*":        {"operand operand", bindTimes},
	"/":        {"number number", arithmetic("/")},
	"%":        {"number number", arithmetic("%")},
	"MOD":      {"number number", arithmetic("%")},
	"ABS":      {"number", bindAbs},
	"SIGN":     {"number", bindSign},
	"ROUND":    {"number integer?", bindRound(halfUp)},
	"TRUNCATE": {"number integer?", bindRound(towardsZero)},
	"FLOOR":    {"value text?", bindWhole(downwards)},
	"CEIL":     {"value text?", bindWhole(upwards)},
	"CEILING":  {"value text?", bindWhole(upwards)},
	"POWER":    dyadic("double double", doubleType, math.Pow),
	"SQRT":     monadic("double", doubleType, math.Sqrt),
	"EXP":      monadic("double", doubleType, math.Exp),
	"LN":       monadic("double", doubleType, math.Log),
	"LOG2":     monadic("double", doubleType, math.Log2),
	"LOG10":    monadic("double", doubleType, math.Log10),
	"SIN":      monadic("double", doubleType, math.Sin),
	"COS":      monadic("double", doubleType, math.Cos),
	"PI":       {"", func(*binder, []*node) *node { return constant(doubleType, math.Pi) }},
}

func bindPlus(b *binder, args []*node) *node {
	switch {
	case len(args) == 1:
		return b.coerce(args[0], "number", 0)
	case isInterval(args[0].typ):
		return b.shift(b.coerce(args[1], "time", 1), args[0])
	case isInterval(args[1].typ):
		return b.shift(b.coerce(args[0], "time", 0), args[1])
	}
	return arithmetic("+")(b, args)
}

func bindMinus(b *binder, args []*node) *node {
	switch {
	case len(args) == 1:
		return b.negate(args[0])
	case isInterval(args[1].typ):
		return b.shift(b.coerce(args[0], "time", 0), b.negate(args[1]))
	case isTime(args[0].typ) && isTime(args[1].typ):
		b.fail("times cannot be subtracted; use TIMESTAMPDIFF")
	}
	return arithmetic("-")(b, args)
}

func bindTimes(b *binder, args []*node) *node {
	for k, arg := range args {
		if isInterval(arg.typ) {
			return map2(b, arg.typ, arg, b.coerce(args[1-k], "integer", 1-k), integerOperation("*", math.MaxInt64))
		}
	}
	return arithmetic("*")(b, args)
}

func arithmetic(op string) builder {
	return func(b *binder, args []*node) *node {
		x, y := b.coerce(args[0], "number", 0), b.coerce(args[1], "number", 1)
		switch t := commonNumber(x.typ, y.typ); {
		case t.Kind == catalog.Decimal:
			x, y = b.cast(x, asDecimal(x.typ)), b.cast(y, asDecimal(y.typ))
			t = decimalResult(op, x.typ, y.typ)
			return map2(b, t, x, y, new(calculator).operation(op, x.typ.Scale, y.typ.Scale, t))
		case t.Kind == catalog.Float:
			// A double is wide enough that rounding its result is a float's own.
			return b.narrow(map2(b, doubleType, b.cast(x, t), b.cast(y, t), floatOperation(op)))
		case t.Kind == catalog.Double:
			return map2(b, t, b.cast(x, t), b.cast(y, t), floatOperation(op))
		case op == "%":
			return map2(b, y.typ, x, y, integerOperation(op, math.MaxInt64))
		default:
			return map2(b, t, x, y, integerOperation(op, integers[t.Kind].max))
		}
	}
}

func (b *binder) narrow(x *node) *node {
	return map1(b, catalog.Float.Type(), x, func(v float64) (float64, error) { return float64(float32(v)), nil })
}

func floatOperation(op string) func(x, y float64) (float64, error) {
	switch op {
	case "+":
		return func(x, y float64) (float64, error) { return x + y, nil }
	case "-":
		return func(x, y float64) (float64, error) { return x - y, nil }
	case "*":
		return func(x, y float64) (float64, error) { return x * y, nil }
	case "/":
		return func(x, y float64) (float64, error) { return x / y, nil }
	}
	return func(x, y float64) (float64, error) { return math.Mod(x, y), nil }
}

// within returns v, or an error if it wrapped round or a type whose largest value is most cannot hold it.
func within(v, most int64, wrapped bool) (int64, error) {
	if wrapped || v > most || v < -most-1 {
		return 0, errOverflow
	}
	return v, nil
}

func integerOperation(op string, most int64) func(x, y int64) (int64, error) {
	switch op {
	case "+":
		return func(x, y int64) (int64, error) { return within(x+y, most, (x+y < x) != (y < 0)) }
	case "-":
		return func(x, y int64) (int64, error) { return within(x-y, most, (x-y > x) != (y < 0)) }
	case "*":
		return func(x, y int64) (int64, error) {
			short := x == int64(int32(x)) && y == int64(int32(y))
			return within(x*y, most, !short && x != 0 && (x*y/x != y || x == -1 && y == math.MinInt64))
		}
	}
	remainder := op == "%"
	return func(x, y int64) (int64, error) {
		switch {
		case y == 0:
			return 0, errDivideZero
		case remainder:
			return x % y, nil
		}
		return within(x/y, most, x == math.MinInt64 && y == -1)
	}
}

// mapNumber applies the function that suits x's type, which the result keeps.
func mapNumber(b *binder, x *node, whole func(int64) (int64, error), float func(float64) float64, exact func(decimal128.Num) decimal128.Num) *node {
	switch {
	case isFloat(x.typ):
		return map1(b, x.typ, x, func(v float64) (float64, error) { return float(v), nil })
	case x.typ.Kind == catalog.Decimal:
		return map1(b, x.typ, x, func(v decimal128.Num) (decimal128.Num, error) { return checked(exact(v), x.typ) })
	}
	return map1(b, x.typ, x, whole)
}

func (b *binder) negate(x *node) *node {
	most := int64(math.MaxInt64)
	if !isInterval(x.typ) {
		if x = b.coerce(x, "number", 0); x.typ.Kind.IsInteger() {
			most = integers[x.typ.Kind].max
		}
	}
	return mapNumber(b, x, func(v int64) (int64, error) { return within(-v, most, v == math.MinInt64) },
		func(v float64) float64 { return -v }, decimal128.Num.Negate)
}

func bindAbs(b *binder, args []*node) *node {
	kind := args[0].typ.Kind
	return mapNumber(b, args[0], func(v int64) (int64, error) { return within(max(v, -v), integers[kind].max, v == math.MinInt64) },
		math.Abs, decimal128.Num.Abs)
}

func bindSign(b *binder, args []*node) *node {
	x := args[0]
	if x.typ.Kind == catalog.Decimal {
		signs := map1(b, intType, x, func(v decimal128.Num) (int64, error) { return int64(v.Sign()), nil })
		scale := min(x.typ.Scale, catalog.MaxPrecision-1)
		return b.cast(signs, catalog.DecimalOf(max(x.typ.Precision, scale+1), scale))
	}
	return mapNumber(b, x, func(v int64) (int64, error) { return int64(sign(v)), nil }, func(v float64) float64 {
		if sign(v) == 0 {
			return v
		}
		return float64(sign(v))
	}, nil)
}

// bindWhole is FLOOR or CEIL, of a number or of a time to a unit.
func bindWhole(mode rounding) builder {
	return func(b *binder, args []*node) *node {
		if len(args) == 2 {
			return b.roundTime(b.coerce(args[0], "time", 0), b.unit(args[1]), mode)
		}
		x := b.coerce(args[0], "number", 0)
		switch {
		case !isFloat(x.typ):
			return b.roundExact(x, 0, mode)
		case mode == downwards:
			return mapNumber(b, x, nil, math.Floor, nil)
		}
		return mapNumber(b, x, nil, math.Ceil, nil)
	}
}

func bindRound(mode rounding) builder {
	return func(b *binder, args []*node) *node {
		x, places := args[0], b.orDefault(args, 1, 0)
		if places.isNull() {
			return nullOf(x.typ)
		}
		n := int(min(max(need[int64](b, places, "the number of places"), -400), 400))
		if !isFloat(x.typ) {
			return b.roundExact(x, max(n, -catalog.MaxPrecision-1), mode)
		}
		bits := floatBits(x.typ)
		return mapNumber(b, x, nil, func(v float64) float64 { return roundFloat(v, bits, n, mode) }, nil)
	}
}

func (b *binder) roundExact(x *node, places int, mode rounding) *node {
	from := asDecimal(x.typ)
	if places >= from.Scale {
		return x
	}
	scale := max(places, 0)
	t := catalog.DecimalOf(min(from.Precision-from.Scale+1+scale, catalog.MaxPrecision), scale)
	coarse, c := catalog.DecimalOf(catalog.MaxPrecision, places), new(calculator)
	rounded := map1(b, t, b.cast(x, from), func(v decimal128.Num) (decimal128.Num, error) {
		v, err := c.rescale(v, from.Scale, coarse, mode)
		if err != nil || v.Sign() == 0 {
			return v, err
		}
		return c.rescale(v, places, t, mode)
	})
	if x.typ.Kind.IsInteger() {
		return b.cast(rounded, x.typ)
	}
	return rounded
}

// roundFloat rounds the shortest decimal spelling of v, so that 1.005 becomes 1.01 as in Flink.
func roundFloat(v float64, bits, places int, mode rounding) float64 {
	if math.IsInf(v, 0) || math.IsNaN(v) {
		return v
	}
	var buf [40]byte
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(buf[:0], math.Abs(v), 'e', -1, bits), []byte("e"))
	power, _ := strconv.Atoi(nocopy.String(exponent))
	if len(digits) > 1 {
		digits[1] = digits[0] // over the point
		digits = digits[1:]
	}
	keep := power + 1 + places
	switch {
	case keep >= len(digits):
		return v
	case keep < 0:
		return 0
	}
	var n int64
	for _, d := range digits[:keep] {
		n = n*10 + int64(d-'0')
	}
	if n += mode.adjust(1, digits[keep] >= '5'); n == 0 {
		return 0
	}
	text := strconv.AppendInt(append(strconv.AppendInt(buf[:0], n, 10), 'e'), int64(-places), 10)
	rounded, _ := strconv.ParseFloat(nocopy.String(text), bits) // too large is infinite
	return math.Copysign(rounded, v)
}

func floatBits(t catalog.Type) int {
	if t.Kind == catalog.Float {
		return 32
	}
	return 64
}
