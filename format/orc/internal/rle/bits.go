// Package rle encodes and decodes ORC's run-length encodings. It keeps no
// state: an encoder appends whole runs, and a decoder reads one run.
package rle

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

const (
	// MaxRun is the most values that one run holds.
	MaxRun = 512
	// MaxRunBytes is the most bytes that one run takes.
	MaxRunBytes = 4 + 8 + (MaxRun+maxPatches)*8

	maxPatches = 31
)

// ErrCorrupt says that a run is malformed or cut short.
var ErrCorrupt = errors.New("a run of values is malformed or cut short")

// widths are the bit widths that version 2 can name, by their codes.
var widths = [32]uint{
	1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24,
	26, 28, 30, 32, 40, 48, 56, 64,
}

// code returns the code of the least width that has n bits, which is at most 64.
func code(n uint) byte {
	i, _ := slices.BinarySearch(widths[:], n)
	return byte(i)
}

// aligned returns the least width that holds v and keeps values from
// straddling bytes. Those unpack fastest, and leave patterns for a compressor.
func aligned(v uint64) uint {
	n := uint(bits.Len64(v | 1))
	if n <= 4 {
		return 1 << bits.Len(n-1)
	}
	return (n + 7) &^ 7
}

func zigzag(v int64) uint64   { return uint64(v<<1) ^ uint64(v>>63) }
func unzigzag(v uint64) int64 { return int64(v>>1) ^ -int64(v&1) }

func packedSize(count int, width uint) int { return (count*int(width) + 7) / 8 }

// pack appends the low width bits of each value less base, top bit first.
func pack(dst []byte, values []int64, base int64, width uint) []byte {
	start, size := len(dst), packedSize(len(values), width)
	dst = slices.Grow(dst, size+8)
	out := dst[start : start+size+8]
	switch width { // the commonest widths go four at a time, with constant shifts
	case 2:
		for ; len(values) >= 4; values, out = values[4:], out[1:] {
			out[0] = byte(four(values, base, 2))
		}
	case 4:
		for ; len(values) >= 4; values, out = values[4:], out[2:] {
			binary.BigEndian.PutUint16(out, uint16(four(values, base, 4)))
		}
	case 16:
		for ; len(values) >= 4; values, out = values[4:], out[8:] {
			binary.BigEndian.PutUint64(out, four(values, base, 16))
		}
	}
	switch {
	case width == 8:
		out = out[:len(values)]
		for i, v := range values {
			out[i] = byte(v - base)
		}
	case width%8 == 0:
		at, step, shift := 0, int(width/8), (64-width)&63
		for _, v := range values {
			binary.BigEndian.PutUint64(out[at:at+8], uint64(v-base)<<shift)
			at += step
		}
	default: // at most 30 bits
		var held uint64
		var count uint
		mask := uint64(1)<<width - 1
		for _, v := range values {
			held = held<<(width&63) | uint64(v-base)&mask
			if count += width; count >= 32 {
				count -= 32
				binary.BigEndian.PutUint32(out, uint32(held>>(count&63)))
				out = out[4:]
			}
		}
		binary.BigEndian.PutUint32(out, uint32(held<<(32-count)))
	}
	return dst[:start+size]
}

// four packs the first four values.
func four(v []int64, base int64, width uint) uint64 {
	mask := int64(1)<<width - 1
	return uint64((v[0]-base)&mask<<(3*width) | (v[1]-base)&mask<<(2*width) | (v[2]-base)&mask<<width | (v[3]-base)&mask)
}

// spreadFour reverses [four].
func spreadFour(dst []int64, word uint64, width uint) {
	mask := uint64(1)<<width - 1
	dst[3], dst[2], dst[1], dst[0] = int64(word&mask), int64(word>>width&mask), int64(word>>(2*width)&mask), int64(word>>(3*width))
}

// unpack fills dst from src, which is long enough.
func unpack(dst []int64, src []byte, width uint) {
	if width == 8 {
		for i, b := range src[:len(dst)] {
			dst[i] = int64(b)
		}
		return
	}
	// The commonest widths go four at a time, with constant shifts.
	for ; width == 4 && len(dst) >= 4; dst, src = dst[4:], src[2:] {
		spreadFour(dst, uint64(binary.BigEndian.Uint16(src)), 4)
	}
	for ; width == 16 && len(dst) >= 4; dst, src = dst[4:], src[8:] {
		spreadFour(dst, binary.BigEndian.Uint64(src), 16)
	}
	for step := int(width / 8); width%8 == 0 && len(dst) > 0 && len(src) >= 8; dst, src = dst[1:], src[step:] {
		dst[0] = int64(binary.BigEndian.Uint64(src) >> ((64 - width) & 63))
	}
	// Every width, at any offset where it can start, lies within eight bytes.
	bit, shift := uint(0), (64-width)&63
	for i := range dst {
		var word uint64
		if at := int(bit / 8); at+8 <= len(src) {
			word = binary.BigEndian.Uint64(src[at : at+8])
		} else {
			word = lastWord(src[at:])
		}
		dst[i] = int64(word << (bit % 8) >> shift)
		bit += width
	}
}

// lastWord reads fewer than eight bytes as the top of a big-endian word.
func lastWord(src []byte) (word uint64) {
	for i, b := range src {
		word |= uint64(b) << (56 - 8*uint(i))
	}
	return word
}

func appendBigEndian(dst []byte, v uint64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, v<<(64-8*size))[:len(dst)+size]
}

func bigEndian(src []byte) uint64 { return lastWord(src) >> (64 - 8*len(src)) }
