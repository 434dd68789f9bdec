package decoding

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/hivepipe/hivepipe/internal/column"
)

// ErrExpands says that a message has used up its [Allowance].
var ErrExpands = errors.New("it yields too many values for its size")

// Allowance returns how many items and bytes a binary message of a size may
// yield. Without a bound, a few bytes could claim an array of 2^60 nulls.
func Allowance(size int) int { return 1<<20 + 64*min(size, 8<<20) }

// Padding is the bytes that follow a message, so that whole words can be loaded at any position.
const Padding = 48

// Padded copies msg to the start of buf, or of a larger one, which it returns with [Padding].
func Padded(buf, msg []byte) []byte {
	if len(msg)+Padding > len(buf) {
		// Whole cache lines, which no other core's decoder then writes to.
		size := (len(msg) + min(len(msg)/2, 1<<20) + Padding + 1023) &^ 1023
		if size > maxKeptBuffer {
			buf = column.Allocator(nil).Allocate(size)
		} else {
			buf = make([]byte, size)
		}
	}
	copy(buf, msg)
	return buf
}

// A buffer for a message beyond maxKeptBuffer is only borrowed.
const maxKeptBuffer = 2 << 20

// ReleaseHuge gives back a buffer of [Padded] if it is too large to keep, and reports whether it did.
func ReleaseHuge(buf []byte) bool {
	if len(buf) <= maxKeptBuffer {
		return false
	}
	column.Allocator(nil).Free(buf)
	return true
}

// IsUTF8 checks text[:n]. For short ASCII, a load that runs on past n is
// faster than a loop over the last bytes.
func IsUTF8(text []byte, n int) bool {
	if n > 64 || len(text) < n+8 {
		return utf8.Valid(text[:n])
	}
	var all uint64
	i := 0
	for ; i+8 <= n; i += 8 {
		all |= binary.LittleEndian.Uint64(text[i : i+8])
	}
	all |= binary.LittleEndian.Uint64(text[i:i+8]) & (1<<(8*(n&7)) - 1)
	return all&0x8080808080808080 == 0 || utf8.Valid(text[:n])
}
