package rle

import "encoding/binary"

// DecodeV1 decodes the run of version 1 that src starts with into dst, which
// has room for [MaxRun] values. It returns the numbers of values and of bytes used.
func DecodeV1(dst []int64, src []byte, signed bool) (count, used int, err error) {
	if len(src) < 2 {
		return 0, 0, ErrCorrupt
	}
	header := int(int8(src[0]))
	if header >= 0 {
		first, n := varint(src[2:], signed)
		if n <= 0 {
			return 0, 0, ErrCorrupt
		}
		sequence(dst[:header+minRepeat], first, int64(int8(src[1])))
		return header + minRepeat, 2 + n, nil
	}
	used = 1
	for i := range dst[:-header] {
		v, n := varint(src[used:], signed)
		if n <= 0 {
			return 0, 0, ErrCorrupt
		}
		dst[i] = v
		used += n
	}
	return -header, used, nil
}

func varint(src []byte, signed bool) (int64, int) {
	u, n := binary.Uvarint(src)
	if signed {
		return unzigzag(u), n
	}
	return int64(u), n
}

func sequence(dst []int64, v, step int64) {
	for i := range dst {
		dst[i] = v
		v += step
	}
}

// DecodeV2 is [DecodeV1] for version 2.
func DecodeV2(dst []int64, src []byte, signed bool) (count, used int, err error) {
	if len(src) < 2 {
		return 0, 0, ErrCorrupt
	}
	form, widthCode := src[0]&0xc0, src[0]>>1&31
	count = int(src[0]&1)<<8 + int(src[1]) + 1
	switch form {
	case shortRepeat:
		count = int(src[0]&7) + minRepeat
		used = decodeRepeat(dst[:count], src, signed)
	case direct:
		used = decodeDirect(dst[:count], src, widths[widthCode], signed)
	case patchedBase:
		used = decodePatched(dst[:count], src, widths[widthCode])
	case delta:
		used = decodeDelta(dst[:count], src, widthCode, signed)
	}
	if used == 0 {
		return 0, 0, ErrCorrupt
	}
	return count, used, nil
}

// The decoders of the four forms return the bytes used, or 0 for a bad run.

func decodeRepeat(dst []int64, src []byte, signed bool) int {
	used := 2 + int(src[0]>>3)
	if len(src) < used {
		return 0
	}
	v := int64(bigEndian(src[1:used]))
	if signed {
		v = unzigzag(uint64(v))
	}
	sequence(dst, v, 0)
	return used
}

func decodeDirect(dst []int64, src []byte, width uint, signed bool) int {
	used := 2 + packedSize(len(dst), width)
	if len(src) < used {
		return 0
	}
	unpack(dst, src[2:], width)
	if signed {
		for i, v := range dst {
			dst[i] = unzigzag(uint64(v))
		}
	}
	return used
}

func decodeDelta(dst []int64, src []byte, widthCode byte, signed bool) int {
	v, n := varint(src[2:], signed)
	if n <= 0 {
		return 0
	}
	step, m := binary.Varint(src[2+n:])
	if m <= 0 {
		return 0
	}
	at := 2 + n + m
	if widthCode == 0 {
		sequence(dst, v, step)
		return at
	}
	used := at + packedSize(len(dst)-2, widths[widthCode])
	if len(dst) < 2 || len(src) < used {
		return 0
	}
	dst[0], dst[1] = v, v+step
	rest, sign := dst[2:], step>>63|1
	unpack(rest, src[at:], widths[widthCode])
	v += step
	for i, size := range rest {
		v += size * sign
		rest[i] = v
	}
	return used
}

func decodePatched(dst []int64, src []byte, width uint) int {
	if len(src) < 4 {
		return 0
	}
	baseSize, patchWidth := int(src[2]>>5)+1, widths[src[2]&31]
	gapWidth := uint(src[3]>>5) + 1
	if gapWidth+patchWidth > 64 {
		return 0
	}
	var room [maxPatches]int64
	patches, entryWidth := room[:src[3]&31], widths[code(gapWidth+patchWidth)]
	patchesAt := 4 + baseSize + packedSize(len(dst), width)
	used := patchesAt + packedSize(len(patches), entryWidth)
	if len(src) < used {
		return 0
	}
	unpack(dst, src[4+baseSize:], width)
	unpack(patches, src[patchesAt:], entryWidth)
	var at uint64
	for _, entry := range patches {
		if at += uint64(entry) >> patchWidth; at >= uint64(len(dst)) {
			return 0
		}
		dst[at] |= entry & (1<<patchWidth - 1) << width
	}
	base := int64(bigEndian(src[4 : 4+baseSize]))
	if sign := int64(1) << (8*baseSize - 1); base&sign != 0 {
		base = -(base &^ sign)
	}
	for i := range dst {
		dst[i] += base
	}
	return used
}
