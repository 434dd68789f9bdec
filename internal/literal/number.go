package literal

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var boolWords = [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"}

// ParseBool reads true or false, 1 or 0, t or f, yes or no, y or n, in any case.
func ParseBool(text []byte) (bool, error) {
	text = Trim(text)
	for i, word := range boolWords {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return i%2 == 1, nil
		}
	}
	return false, ErrSyntax
}

// ParseInt reads a whole number, which may be spelled as 12.0 or 1.2e1.
func ParseInt(text []byte) (int64, error) {
	if v, ok := plainInt(text); ok {
		return v, nil
	}
	n, ok := splitNumber(text)
	if !ok {
		return 0, ErrSyntax
	}
	v, exact, err := n.scaled(19, 0)
	switch low := int64(v.LowBits()); {
	case err != nil || v != decimal128.FromI64(low):
		return 0, ErrRange
	case !exact:
		return 0, ErrFraction
	default:
		return low, nil
	}
}

func plainInt(text []byte) (v int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		v = v*10 + int64(c-'0')
	}
	if negative {
		v = -v
	}
	return v, len(text) > 0 && len(text) <= 18
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// ParseDecimal reads a number with any count of digits and returns it
// unscaled, rounded half up. One that then exceeds the precision is [ErrRange].
func ParseDecimal(text []byte, precision, scale int) (decimal128.Num, error) {
	n, ok := splitNumber(text)
	if !ok {
		return decimal128.Num{}, ErrSyntax
	}
	v, _, err := n.scaled(precision, scale)
	return v, err
}

// number is the parts of a number in decimal or scientific notation.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func splitNumber(text []byte) (n number, ok bool) {
	text, n.negative = cutSign(Trim(text))
	n.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		digits, negative := cutSign(text[1:])
		if digits, text = cutDigits(digits); len(digits) == 0 {
			return n, false
		}
		for _, c := range digits {
			n.exponent = min(n.exponent, 1<<27)*10 + int(c-'0')
		}
		if negative {
			n.exponent = -n.exponent
		}
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

// scaled returns n times 10^scale, rounded half up, and whether that is exact.
func (n *number) scaled(precision, scale int) (v decimal128.Num, exact bool, err error) {
	var hi, lo, up uint64
	exact = true
	keep, size := len(n.whole)+n.exponent+scale, 0 // digits left before the point, and taken
	for _, part := range [...][]byte{n.whole, n.fraction} {
		for _, c := range part {
			if keep--; keep < 0 {
				exact = exact && c == '0'
				if keep == -1 && c >= '5' {
					up = 1
				}
			} else if size > 0 || c != '0' {
				size++
				hi, lo = mulAdd(hi, lo, 10, uint64(c-'0'))
			}
		}
	}
	if size > 0 && size+max(keep, 0) > precision {
		return v, exact, ErrRange
	}
	for ; keep > 0 && size > 0; keep-- {
		hi, lo = mulAdd(hi, lo, 10, 0)
	}
	hi, lo = mulAdd(hi, lo, 1, up)
	v = decimal128.New(int64(hi), lo)
	if up > 0 && !v.FitsInPrecision(int32(precision)) {
		return decimal128.Num{}, exact, ErrRange
	}
	if n.negative {
		v = v.Negate()
	}
	return v, exact, nil
}

func mulAdd(hi, lo, factor, addend uint64) (uint64, uint64) {
	over, lo := bits.Mul64(lo, factor)
	lo, carry := bits.Add64(lo, addend, 0)
	return hi*factor + over + carry, lo
}

// ParseFloat reads the nearest number of 32 or 64 bits, or NaN or Infinity.
// A finite number that is too large is [ErrRange].
func ParseFloat(text []byte, bitSize int) (float64, error) {
	text = Trim(text)
	if v, ok := plainFloat(text); ok && bitSize == 64 {
		return v, nil
	}
	for _, c := range text {
		if c == '_' || c|0x20 == 'x' { // spellings that only Go has
			return 0, ErrSyntax
		}
	}
	v, err := strconv.ParseFloat(nocopy.String(text), bitSize)
	switch {
	case err == nil:
		return v, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, ErrRange
	}
	return 0, ErrSyntax
}

// plainFloat reads up to 15 digits and a point. They and the power of ten are
// exact as floats, so one division rounds rightly.
func plainFloat(text []byte) (v float64, ok bool) {
	text, negative := cutSign(text)
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	digits, point := int64(0), -1
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c != '.' || point >= 0 || i == 0:
			return 0, false
		default:
			point = i
		}
	}
	if v = float64(digits); point >= 0 {
		v /= math.Pow10(len(text) - point - 1)
	}
	if negative {
		v = -v
	}
	return v, true
}

// AppendFloat spells a number of 32 or 64 bits as Java does: 1.0, 1.0E10, NaN, Infinity.
func AppendFloat(dst []byte, v float64, bitSize int) []byte {
	start := len(dst)
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.AppendFloat(dst, v, 'f', -1, bitSize), start)
	}
	dst = strconv.AppendFloat(dst, v, 'e', -1, bitSize)
	e := bytes.LastIndexByte(dst, 'e')
	exponent, _ := ParseInt(dst[e+1:])
	return strconv.AppendInt(append(withPoint(dst[:e], start), 'E'), exponent, 10)
}

func withPoint(dst []byte, start int) []byte {
	if bytes.IndexByte(dst[start:], '.') < 0 {
		return append(dst, ".0"...)
	}
	return dst
}

// AppendDecimal spells an unscaled value with scale digits after the point.
func AppendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst, v = append(dst, '-'), v.Negate()
	}
	var buf [48]byte
	at := len(buf)
	hi, lo := uint64(v.HighBits()), v.LowBits()
	for n := 0; n <= scale || hi|lo != 0; n++ {
		if n == scale && n > 0 {
			at--
			buf[at] = '.'
		}
		digit := lo % 10
		if hi == 0 {
			lo /= 10
		} else {
			lo, digit = bits.Div64(hi%10, lo, 10)
			hi /= 10
		}
		at--
		buf[at] = '0' + byte(digit)
	}
	return append(dst, buf[at:]...)
}
