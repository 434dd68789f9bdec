package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

// Take returns the rows of arr at indices. A negative index gives NULL.
func Take(mem memory.Allocator, t catalog.Type, arr arrow.Array, indices []int32) arrow.Array {
	b := NewBuilder(mem, t)
	b.AppendIndices(arr, indices)
	return b.NewArray()
}

// Nulls returns an array of n NULLs.
func Nulls(mem memory.Allocator, t catalog.Type, n int) arrow.Array {
	b := NewBuilder(mem, t)
	b.AppendNulls(n)
	return b.NewArray()
}

// window is the rows of an array's buffers from first on. It differs from the
// array's own offset in the fields of a sliced struct.
type window struct {
	arrow.ArrayData
	first int
}

func whole(data arrow.ArrayData) window { return window{data, data.Offset()} }

func (w window) buffer(i int) []byte {
	if buffers := w.Buffers(); i < len(buffers) && buffers[i] != nil {
		return buffers[i].Bytes()
	}
	return nil
}

// validity returns nil if no row is NULL.
func (w window) validity() []byte {
	if w.NullN() == 0 {
		return nil
	}
	return w.buffer(0)
}

func (w window) offsets() []int32 {
	if offsets := nocopy.Slice[int32](w.buffer(1)); len(offsets) > 0 {
		return offsets[w.first:]
	}
	return nil
}

// child returns what Children[i] of a builder of the same type holds.
func (w window) child(i int) window {
	switch w.DataType().ID() {
	case arrow.LIST:
		return whole(w.Children()[0])
	case arrow.MAP:
		w = whole(w.Children()[0])
	}
	field := w.Children()[i]
	return window{field, field.Offset() + w.first}
}

// AppendRange appends rows i to j-1 of arr, which has b's type.
func (b *Builder) AppendRange(arr arrow.Array, i, j int) { b.appendRange(whole(arr.Data()), i, j) }

func (b *Builder) appendRange(src window, i, j int) {
	n := j - i
	if n == 0 || b.typ.Kind == catalog.Unknown {
		b.AppendNulls(n)
		return
	}
	b.Reserve(n)
	switch b.layout {
	case fixed:
		copy(b.values[b.n*b.width:], src.buffer(1)[(src.first+i)*b.width:(src.first+j)*b.width])
	case boolean:
		bits, dst := src.buffer(1), nocopy.Slice[bool](b.values)[b.n:b.n+n]
		for k := range dst {
			dst[k] = bitutil.BitIsSet(bits, src.first+i+k)
		}
	case varying, list:
		offsets := src.offsets()[i : j+1]
		from, to := int(offsets[0]), int(offsets[n])
		if b.layout == varying {
			b.used += copy(b.Spare(to-from), src.buffer(2)[from:to])
		}
		for k, c := range b.Children {
			c.appendRange(src.child(k), from, to)
		}
		dst := nocopy.Slice[int32](b.values)[b.n : b.n+n+1]
		shift := dst[0] - offsets[0]
		for k, offset := range offsets {
			dst[k] = offset + shift
		}
	case record:
		for k, c := range b.Children {
			c.Pad(b.n)
			c.appendRange(src.child(k), i, j)
		}
	}
	if valid := src.validity(); len(valid) > 0 {
		if nulls := n - bitutil.CountSetBits(valid, src.first+i, n); nulls > 0 {
			b.needValid()
			bitutil.CopyBitmap(valid, src.first+i, n, b.valid, b.n)
			b.nulls += nulls
		}
	}
	b.n += n
}

// AppendIndices appends the rows of arr, which has b's type, at indices. A
// negative index gives NULL.
func (b *Builder) AppendIndices(arr arrow.Array, indices []int32) {
	b.gather(whole(arr.Data()), indices, anyNegative(indices))
}

func anyNegative(indices []int32) bool {
	var all int32
	for _, i := range indices {
		all |= i
	}
	return all < 0
}

func (b *Builder) gather(src window, indices []int32, negative bool) {
	if len(indices) == 0 || src.Len() == 0 || b.typ.Kind == catalog.Unknown {
		b.AppendNulls(len(indices))
		return
	}
	b.Reserve(len(indices))
	switch b.layout {
	case fixed:
		b.gatherFixed(src, indices)
	case boolean:
		bits, dst := src.buffer(1), nocopy.Slice[bool](b.values)[b.n:]
		for k, i := range indices {
			dst[k] = i >= 0 && bitutil.BitIsSet(bits, src.first+int(i))
		}
	case varying:
		b.gatherBytes(src, indices)
	case list:
		b.gatherLists(src, indices)
	case record:
		for k, c := range b.Children {
			c.Pad(b.n)
			c.gather(src.child(k), indices, negative)
		}
	}
	if valid := src.validity(); len(valid) > 0 || negative {
		b.gatherValidity(valid, src.first, indices)
	}
	b.n += len(indices)
}

// gatherValidity does not branch on a bit, as NULLs follow no pattern.
func (b *Builder) gatherValidity(valid []byte, first int, indices []int32) {
	b.needValid()
	dst, nulls := b.valid, 0
	for k, i := range indices {
		null := byte(uint32(i) >> 31)
		if i >= 0 && len(valid) > 0 {
			from := uint(first) + uint(i)
			null = ^valid[from/8] >> (from % 8) & 1
		}
		to := uint(b.n + k)
		dst[to/8] &^= null << (to % 8)
		nulls += int(null)
	}
	b.nulls += nulls
}

func (b *Builder) gatherFixed(src window, indices []int32) {
	to, from := b.values[b.n*b.width:], src.buffer(1)[src.first*b.width:]
	switch b.width {
	case 1:
		gatherValues(to, from, indices)
	case 2:
		gatherValues(nocopy.Slice[uint16](to), nocopy.Slice[uint16](from), indices)
	case 4:
		gatherValues(nocopy.Slice[uint32](to), nocopy.Slice[uint32](from), indices)
	case 8:
		gatherValues(nocopy.Slice[uint64](to), nocopy.Slice[uint64](from), indices)
	default:
		gatherValues(nocopy.Slice[[2]uint64](to), nocopy.Slice[[2]uint64](from), indices)
	}
}

func gatherValues[T any](dst, src []T, indices []int32) {
	dst = dst[:len(indices)]
	for k, i := range indices {
		var v T
		if i >= 0 {
			v = src[i]
		}
		dst[k] = v
	}
}

// gatherOffsets writes the offsets of the new rows, and returns their total length.
func (b *Builder) gatherOffsets(offsets, indices []int32) int {
	start := b.end()
	end, dst := start, nocopy.Slice[int32](b.values)[b.n+1:][:len(indices)]
	for k, i := range indices {
		if i >= 0 {
			end += int(offsets[i+1] - offsets[i])
		}
		dst[k] = int32(end)
	}
	return end - start
}

func (b *Builder) gatherBytes(src window, indices []int32) {
	offsets, data := src.offsets(), src.buffer(2)
	b.ReserveBytes(b.gatherOffsets(offsets, indices))
	dst, at := b.data, b.used
	for _, i := range indices {
		if i < 0 {
			continue
		}
		from, to := int(offsets[i]), int(offsets[i+1])
		if to-from <= short && from+short <= len(data) && at+short <= len(dst) {
			copyShort(dst[at:], data[from:])
		} else {
			copy(dst[at:], data[from:to])
		}
		at += to - from
	}
	b.used = at
}

func (b *Builder) gatherLists(src window, indices []int32) {
	offsets := src.offsets()
	total := b.gatherOffsets(offsets, indices)
	if total == 0 {
		return
	}
	for _, c := range b.Children {
		c.Reserve(total)
	}
	scratch := b.mem.Allocate(4 * total)
	defer b.mem.Free(scratch)
	elements := nocopy.Slice[int32](scratch)[:0]
	for _, i := range indices {
		if i < 0 {
			continue
		}
		for e, end := offsets[i], offsets[i+1]; e < end; e++ {
			elements = append(elements, e)
		}
	}
	for k, c := range b.Children {
		c.gather(src.child(k), elements, false)
	}
}
