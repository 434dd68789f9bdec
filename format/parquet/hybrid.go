package parquet

import (
	"encoding/binary"
	"slices"
)

// This file writes Parquet's hybrid of run lengths and bit packing.

// maxGroups is the number of groups of eight values that a one-byte header counts.
const maxGroups = 63

// appendLevels appends levels as a version 1 page has them: after their size.
func appendLevels(dst, levels []byte, highest uint8) []byte {
	return sized(appendHybrid(append(dst, 0, 0, 0, 0), levels, levelWidth(highest)), len(dst))
}

func sized(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendBitmapLevels is appendLevels for count bits, of which ones are set.
func appendBitmapLevels(dst, bitmap []byte, count, ones int) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0)
	if ones == count || ones == 0 {
		return sized(appendRun(dst, count, uint32(min(ones, 1)), 1), start)
	}
	packed := 0 // where the bytes that are still to be written start
	flush := func(end int) {
		if end > packed {
			dst = append(binary.AppendUvarint(dst, uint64(end-packed)<<1|1), bitmap[packed:end]...)
		}
	}
	for i, whole := 0, count/8; i+8 <= whole; i += 8 {
		if word := binary.LittleEndian.Uint64(bitmap[i:]); word+1 > 1 {
			continue
		}
		flush(i)
		for packed = i + 8; packed < whole && bitmap[packed] == bitmap[i]; {
			packed++
		}
		dst = appendRun(dst, 8*(packed-i), uint32(bitmap[i]&1), 1)
		i = packed - 8
	}
	flush(len(bitmap))
	return sized(dst, start)
}

func appendRun(dst []byte, count int, value uint32, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

func appendHybrid[T uint8 | uint32](dst []byte, values []T, width int) []byte {
	// A run must save more than its header and that of the groups after it.
	shortest := max(8, 32/width)
	header := -1 // of the open groups
	for len(values) > 0 {
		if v := values[0]; v == values[min(7, len(values)-1)] {
			run := runLength(values)
			if run >= shortest || run == len(values) {
				dst, values, header = appendRun(dst, run, uint32(v), width), values[run:], -1
				continue
			}
		}
		if cap(dst)-len(dst) < 2*slack {
			dst = slices.Grow(dst, 2*slack)
		}
		if header < 0 || dst[header] == maxGroups<<1|1 {
			header, dst = len(dst), append(dst, 1)
		}
		dst[header] += 2
		if len(values) < 8 {
			var last [8]T
			copy(last[:], values)
			values = last[:]
		}
		pack(dst[len(dst):len(dst)+slack+8], (*[8]T)(values), uint(width))
		dst, values = dst[:len(dst)+width], values[8:]
	}
	return dst
}

func runLength[T uint8 | uint32](values []T) int {
	v, run := values[0], 0
	for ; run+8 <= len(values); run += 8 {
		g := (*[8]T)(values[run:])
		if (g[0]^v)|(g[1]^v)|(g[2]^v)|(g[3]^v)|(g[4]^v)|(g[5]^v)|(g[6]^v)|(g[7]^v) != 0 {
			if run == 0 {
				return 1 // too short to matter
			}
			break
		}
	}
	for run < len(values) && values[run] == v {
		run++
	}
	return run
}

// pack writes eight values in width bytes, and arbitrary bytes after them.
func pack[T uint8 | uint32](dst []byte, v *[8]T, width uint) {
	if width > 16 {
		var word uint64
		var used uint
		for _, value := range v {
			word |= uint64(value) << used
			used += width
			binary.LittleEndian.PutUint64(dst, word)
			dst, word, used = dst[used/8:], word>>(used&^7), used&7
		}
		return
	}
	w, w2 := width&63, 2*width&63
	low := uint64(v[0]) | uint64(v[1])<<w | (uint64(v[2])|uint64(v[3])<<w)<<w2
	high := uint64(v[4]) | uint64(v[5])<<w | (uint64(v[6])|uint64(v[7])<<w)<<w2
	binary.LittleEndian.PutUint64(dst, low|high<<w2<<w2)
	binary.LittleEndian.PutUint64(dst[8:], high>>((64-4*width)&63))
}

// appendBits appends a bit for each byte, which is set if the byte is at least
// the threshold. Bytes are below 128, and have slack after them.
func appendBits(dst, values []byte, threshold uint8) []byte {
	start, count := len(dst), len(values)
	dst = slices.Grow(dst, (count+7)/8)[:start+(count+7)/8]
	values, bias := values[:cap(values)], uint64(128-threshold)*lowBits
	for i := range dst[start:] {
		word := (binary.LittleEndian.Uint64(values[8*i:]) + bias) >> 7 & lowBits
		dst[start+i] = byte(word * 0x0102040810204080 >> 56)
	}
	if count%8 > 0 {
		dst[len(dst)-1] &= 1<<(count%8) - 1
	}
	return dst
}
