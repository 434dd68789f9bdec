package rle

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The forms of a run of version 2, as the top bits of its first byte.
const (
	shortRepeat = iota << 6
	direct
	patchedBase
	delta
)

const maxShortRepeat = 10

// Encoder encodes integers in version 2. It is only scratch space: the zero
// value is ready, and one can serve any number of streams in turn.
type Encoder struct {
	scratch [MaxRun]int64
	signed  bool
}

// Append appends values as whole runs. Unless signed, none may be negative.
func (e *Encoder) Append(dst []byte, values []int64, signed bool) []byte {
	e.signed = signed
	for block := range slices.Chunk(values, MaxRun) {
		dst = e.block(dst, block)
	}
	return dst
}

func (e *Encoder) stored(v int64) uint64 {
	if e.signed {
		return zigzag(v)
	}
	return uint64(v)
}

func bounds(values []int64) (lo, hi int64) {
	lo, hi = values[0], values[0]
	for ; len(values) >= 4; values = values[4:] { // so that few steps wait for the one before
		a, b, c, d := values[0], values[1], values[2], values[3]
		lo, hi = min(lo, min(min(a, b), min(c, d))), max(hi, max(max(a, b), max(c, d)))
	}
	for _, v := range values {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

// block cuts values at the repeats that are long enough to pay for the cut.
func (e *Encoder) block(dst []byte, values []int64) []byte {
	lo, hi := bounds(values)
	if lo == hi {
		return e.repeat(dst, lo, len(values))
	}
	// A cut costs two headers and a value. A repeat of worth values has equal
	// ones at some two neighbouring probes, so most values are never compared.
	width := int(aligned(uint64(hi - lo)))
	worth := max(minRepeat+1, (48+width)/width+1)
	step, start := worth/2, 0
	for i := step; i < len(values); i += step {
		v := values[i]
		if (v^values[i-step])|(v^values[i-1])|(v^values[i-step+1]) != 0 { // two alone often match by chance
			continue
		}
		from, to := i, i+1
		for from > start && values[from-1] == v {
			from--
		}
		for to < len(values) && values[to] == v {
			to++
		}
		if to-from >= worth {
			dst = e.repeat(e.between(dst, values[start:from]), v, to-from)
			start, i = to, to
		}
	}
	if start == 0 {
		return e.literals(dst, values, lo, hi)
	}
	return e.between(dst, values[start:])
}

func (e *Encoder) between(dst []byte, values []int64) []byte {
	if len(values) == 0 {
		return dst
	}
	lo, hi := bounds(values)
	if lo == hi {
		return e.repeat(dst, lo, len(values))
	}
	return e.literals(dst, values, lo, hi)
}

func header(dst []byte, form, widthCode byte, count int) []byte {
	return append(dst, form|widthCode<<1|byte((count-1)>>8), byte(count-1))
}

func (e *Encoder) repeat(dst []byte, v int64, count int) []byte {
	u := e.stored(v)
	switch {
	case count < minRepeat:
		width := aligned(u)
		return pack(header(dst, direct, code(width), count), []int64{int64(u), int64(u)}[:count], 0, width)
	case count <= maxShortRepeat:
		size := (bits.Len64(u|1) + 7) / 8
		return appendBigEndian(append(dst, byte((size-1)<<3|(count-minRepeat))), u, size)
	}
	return append(binary.AppendUvarint(header(dst, delta, 0, count), u), 0)
}

// literals appends one run in the form that is likely to be shortest.
func (e *Encoder) literals(dst []byte, values []int64, lo, hi int64) []byte {
	width := aligned(e.stored(lo) | e.stored(hi))
	if hi-lo > 0 && len(values) >= minRepeat { // no difference overflows
		if out, ok := e.delta(dst, values); ok {
			return out
		}
		if out, ok := e.patched(dst, values, lo, hi, packedSize(len(values), width)); ok {
			return out
		}
	}
	if e.signed {
		for i, v := range values {
			e.scratch[i] = int64(zigzag(v))
		}
		values = e.scratch[:len(values)]
	}
	return pack(header(dst, direct, code(width), len(values)), values, 0, width)
}

// delta appends values that only rise or only fall.
func (e *Encoder) delta(dst []byte, values []int64) ([]byte, bool) {
	if values[0] == values[1] { // the first step gives the direction, so it cannot be 0
		if !slices.IsSorted(values) {
			return dst, false
		}
		n := 1
		for values[n+1] == values[0] {
			n++
		}
		return e.between(e.repeat(dst, values[0], n), values[n:]), true
	}
	first := values[1] - values[0]
	sign := first>>63 | 1
	steps := e.scratch[:len(values)-2]
	var all, uneven int64
	for i := range steps {
		step := values[i+2] - values[i+1]
		uneven |= step ^ first
		if step *= sign; step < 0 {
			return dst, false
		}
		steps[i] = step
		all |= step
	}
	width, widthCode := max(2, aligned(uint64(all))), byte(0)
	if uneven != 0 {
		widthCode = code(width)
	}
	dst = binary.AppendUvarint(header(dst, delta, widthCode, len(values)), e.stored(values[0]))
	dst = binary.AppendVarint(dst, first)
	if uneven != 0 {
		dst = pack(dst, steps, 0, width)
	}
	return dst, true
}

// patched appends values as offsets from the least, with the top bits of a few
// outliers kept apart, if that is well below the size to beat.
func (e *Encoder) patched(dst []byte, values []int64, lo, hi int64, beat int) ([]byte, bool) {
	const limit = 1 << 55 // leaves room for the base's sign, and for a gap beside a patch
	if lo <= -limit || lo >= limit || hi-lo >= limit {
		return dst, false
	}
	width, outliers := narrowest(values, lo, aligned(uint64(hi-lo)))
	patchWidth := widths[code(uint(bits.Len64(uint64(hi-lo)>>width)))]
	entryWidth := widths[code(8+patchWidth)]
	base := uint64(max(lo, -lo))
	baseSize := bits.Len64(base)/8 + 1
	if size := 2 + baseSize + packedSize(len(values), width) + packedSize(outliers+1, entryWidth); size >= beat-beat/8 {
		return dst, false
	}
	if lo < 0 {
		base |= 1 << (8*baseSize - 1)
	}
	patches, last := e.scratch[:0], 0
	for i := 0; outliers > 0; i++ {
		if patch := (values[i] - lo) >> (width & 63); patch != 0 {
			for ; i-last > 255; last += 255 {
				patches = append(patches, 255<<patchWidth)
			}
			patches, last = append(patches, int64(i-last)<<patchWidth|patch), i
			outliers--
		}
	}
	if len(patches) == 0 { // readers want one, which may change nothing
		patches = append(patches, 0)
	}
	dst = header(dst, patchedBase, code(width), len(values))
	dst = append(dst, byte(baseSize-1)<<5|code(patchWidth), 7<<5|byte(len(patches)))
	dst = pack(appendBigEndian(dst, base, baseSize), values, lo, width)
	return pack(dst, patches, 0, entryWidth), true
}

// narrowest returns the least aligned width that all but a few offsets fit,
// and the number that do not.
func narrowest(values []int64, base int64, width uint) (_ uint, outliers int) {
	few := min(len(values)/16, maxPatches-2) // a run can have two gaps that need an entry of their own
	for width > 1 {
		next := width / 2
		if width > 8 {
			next = width - 8
		}
		over, most := 0, base+1<<next-1
		for _, v := range values {
			if over += int(uint64(most-v) >> 63); over > few {
				return width, outliers
			}
		}
		width, outliers = next, over
	}
	return width, outliers
}
