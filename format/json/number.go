package json

import (
	"math"
	"math/bits"
)

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// maxDigits is how many digits always fit an int64.
const maxDigits = 18

// digitValues turns each digit of a word into its value, and any other byte into a greater one.
func digitValues(w uint64) uint64 { return w ^ '0'*ones }

// countDigits returns how many digits such a word starts with.
func countDigits(w uint64) int { return firstMarked((w | (w + 0x76*ones)) & highs) }

// startsNumber reports whether its n digits may start a number: a zero must be alone.
func startsNumber(w uint64, n int) bool { return n == 1 || n > 1 && byte(w) != 0 }

// joinDigits returns the number that its first n digits spell. n is not zero.
func joinDigits(w uint64, n int) uint64 {
	w <<= uint(-8*n) & 63
	// Each step joins neighbours: digits to pairs, pairs to fours, fours to eight.
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// plainNumber reads the usual number: at most maxDigits, and no exponent. It
// is v divided by 10^scale. Anything else, right or wrong, gives an end of 0.
func plainNumber(buf []byte, i int) (v int64, scale, end int) {
	sign := int64(1)
	if buf[i] == '-' {
		sign = -1
		i++
	}
	start := i
	w := digitValues(load(buf, i))
	n := countDigits(w)
	if !startsNumber(w, n) {
		return 0, 0, 0
	}
	u := joinDigits(w, n)
	point := 0 // where the digits after it start
	for i += n; ; i += n {
		if c := buf[i]; c == '.' && point == 0 {
			i++
			point = i
		} else if !isDigit(c) {
			break
		}
		w = digitValues(load(buf, i))
		n = countDigits(w)
		if n == 0 {
			return 0, 0, 0
		}
		u = u*powersOfTen[n] + joinDigits(w, n)
	}
	digits := i - start
	if point > 0 {
		digits, scale = digits-1, i-point
	}
	if digits > maxDigits || buf[i]|0x20 == 'e' || u == 0 && sign < 0 {
		return 0, 0, 0
	}
	return sign * int64(u), scale, i
}

// quotient returns the float64 nearest to v divided by 10^scale.
func quotient(v int64, scale int) float64 {
	size, divisor := uint64(max(v, -v)), powersOfTen[scale]
	if size < 1<<53 { // both are exact, so the division rounds once
		return float64(v) / float64(int64(divisor))
	}
	// Take at least 62 bits of the quotient, and one more to show a remainder.
	up, down := bits.LeadingZeros64(size)-2, bits.LeadingZeros64(divisor)
	q, remainder := bits.Div64(size<<up, 0, divisor<<down)
	if remainder != 0 {
		q |= 1
	}
	return math.Copysign(float64(int64(q)), float64(v)) * math.Float64frombits(uint64(1023-64-up+down)<<52)
}

// isQuotedNumber reports whether the string at i holds what [plainNumber] reads.
func isQuotedNumber(buf []byte, i int) bool {
	_, _, end := plainNumber(buf, i+1)
	return end > 0 && buf[end] == '"'
}
