package rle

import (
	"encoding/binary"
	"math/bits"
)

const (
	minRepeat   = 3
	maxRepeat   = 127 + minRepeat
	maxLiterals = 128
	ones        = 0x0101010101010101
)

// AppendBytes appends values in the byte encoding.
func AppendBytes(dst, values []byte) []byte {
	for len(values) > 0 {
		n, word := 1, uint64(values[0])*ones
		for n+8 <= min(len(values), maxRepeat) && binary.LittleEndian.Uint64(values[n:]) == word {
			n += 8
		}
		for n < min(len(values), maxRepeat) && values[n] == values[0] {
			n++
		}
		if n >= minRepeat {
			dst = append(dst, byte(n-minRepeat), values[0])
		} else {
			n = literalsEnd(values, n)
			dst = append(append(dst, byte(-n)), values[:n]...)
		}
		values = values[n:]
	}
	return dst
}

// literalsEnd returns the first repeat from i on, or else where a run must end.
func literalsEnd(values []byte, i int) int {
	limit := min(len(values), maxLiterals)
	for ; i < limit && i+10 <= len(values); i += 8 {
		word := binary.LittleEndian.Uint64(values[i:])
		unequal := word ^ binary.LittleEndian.Uint64(values[i+1:]) | (word ^ binary.LittleEndian.Uint64(values[i+2:]))
		if zeros := (unequal - ones) &^ unequal & (0x80 * ones); zeros != 0 {
			return min(i+bits.TrailingZeros64(zeros)/8, limit)
		}
	}
	for i < limit && !repeats(values[i:]) {
		i++
	}
	return min(i, limit)
}

func repeats(v []byte) bool { return len(v) >= minRepeat && (v[0]^v[1])|(v[0]^v[2]) == 0 }

// DecodeBytes decodes the run that src starts with into dst, which has room
// for [MaxRun] values. It returns the numbers of values and of bytes used.
func DecodeBytes(dst, src []byte) (count, used int, err error) {
	if len(src) < 2 {
		return 0, 0, ErrCorrupt
	}
	header := int(int8(src[0]))
	if header >= 0 {
		for i := range dst[:header+minRepeat] {
			dst[i] = src[1]
		}
		return header + minRepeat, 2, nil
	}
	if len(src) < 1-header {
		return 0, 0, ErrCorrupt
	}
	return copy(dst, src[1:1-header]), 1 - header, nil
}
