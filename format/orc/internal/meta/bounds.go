package meta

import (
	"strings"
	"unicode/utf8"
)

// C++ and Trino compare the bounds of strings as bytes, and Java as UTF-16.
// The two orders differ only between U+E000 to U+FFFF and what lies above, so
// bounds that stop short of such characters hold in both.
const (
	maxBound  = 256
	divergent = 0xe000
	// aboveAll is above any text as bytes. Java reads each byte as U+FFFD,
	// which no character exceeds.
	aboveAll = "\xff\xff\xff\xff"
)

// safePrefix returns the length of the longest start of v that is fit to be a bound.
func safePrefix(v string) int {
	for i, r := range v {
		if r >= divergent || i >= maxBound { // as is utf8.RuneError
			return i
		}
	}
	return len(v)
}

// Clip returns a copy of as much of v as its bounds depend on.
func Clip(v string) string { return strings.Clone(v[:min(len(v), maxBound+2*utf8.UTFMax)]) }

// LowerBound returns a short string that is at most v, in either order.
func LowerBound(v string) string { return v[:safePrefix(v)] }

// UpperBound returns a short string that is above v, or v itself, in either order.
func UpperBound(v string) string {
	n := safePrefix(v)
	if n == len(v) {
		return v
	}
	// Raise the last character that can be raised without leaving its range.
	for ; n >= 0; n-- {
		r, _ := utf8.DecodeRuneInString(v[n:])
		if r != utf8.RuneError && r != 0xffff && utf8.ValidRune(r+1) && (r <= 0xffff || n == 0) {
			return v[:n] + string(r+1)
		}
	}
	return max(aboveAll, v+aboveAll)
}

// Divergent reports whether a string that starts with b is above, for Java,
// those that start beyond U+FFFF.
func Divergent(b byte) bool { return b&0xfe == 0xee }

// Upper returns a bound that is at least a and b in either order.
func Upper(a, b string) string {
	lo, hi := min(a, b), max(a, b)
	if lo != "" && Divergent(lo[0]) && !Divergent(hi[0]) {
		return max(hi, aboveAll)
	}
	return hi
}
