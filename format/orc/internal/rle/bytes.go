package rle

import "encoding/binary"

const (
	minRepeat   = 3
	maxRepeat   = 127 + minRepeat
	maxLiterals = 128
)

// AppendBytes appends values in the byte encoding.
func AppendBytes(dst, values []byte) []byte {
	for len(values) > 0 {
		n, word := 1, uint64(values[0])*0x0101010101010101
		for n+8 <= min(len(values), maxRepeat) && binary.LittleEndian.Uint64(values[n:]) == word {
			n += 8
		}
		for n < min(len(values), maxRepeat) && values[n] == values[0] {
			n++
		}
		if n >= minRepeat {
			dst = append(dst, byte(n-minRepeat), values[0])
		} else {
			for n < min(len(values), maxLiterals) && !repeats(values[n:]) {
				n++
			}
			dst = append(append(dst, byte(-n)), values[:n]...)
		}
		values = values[n:]
	}
	return dst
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
