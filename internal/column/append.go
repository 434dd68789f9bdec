package column

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

// Fixed is the Go type of a value of fixed width. A date is an int32 or an
// arrow.Date32.
type Fixed interface {
	~bool | ~int8 | ~int16 | ~int32 | ~int64 | ~float32 | ~float64 | decimal128.Num | catalog.DateTime
}

// The appends below repeat three lines, as a shared function would put them
// over the budget of the inliner.

// AppendBool appends to a boolean column.
func (b *Builder) AppendBool(v bool) {
	if b.n == b.room {
		b.grow()
	}
	*(*bool)(unsafe.Pointer(&b.values[b.n])) = v
	b.n++
}

// AppendInt8 appends to a tinyint column.
func (b *Builder) AppendInt8(v int8) {
	if b.n == b.room {
		b.grow()
	}
	*(*int8)(unsafe.Pointer(&b.values[b.n])) = v
	b.n++
}

// AppendInt16 appends to a smallint column.
func (b *Builder) AppendInt16(v int16) {
	if b.n == b.room {
		b.grow()
	}
	*(*int16)(unsafe.Pointer(&b.values[b.n*2])) = v
	b.n++
}

// AppendInt32 appends to an int column, or days since 1970 to a date column.
func (b *Builder) AppendInt32(v int32) {
	if b.n == b.room {
		b.grow()
	}
	*(*int32)(unsafe.Pointer(&b.values[b.n*4])) = v
	b.n++
}

// AppendInt64 appends to a bigint column.
func (b *Builder) AppendInt64(v int64) {
	if b.n == b.room {
		b.grow()
	}
	*(*int64)(unsafe.Pointer(&b.values[b.n*8])) = v
	b.n++
}

// AppendFloat32 appends to a float column.
func (b *Builder) AppendFloat32(v float32) {
	if b.n == b.room {
		b.grow()
	}
	*(*float32)(unsafe.Pointer(&b.values[b.n*4])) = v
	b.n++
}

// AppendFloat64 appends to a double column.
func (b *Builder) AppendFloat64(v float64) {
	if b.n == b.room {
		b.grow()
	}
	*(*float64)(unsafe.Pointer(&b.values[b.n*8])) = v
	b.n++
}

// AppendDecimal appends an unscaled value to a decimal column.
func (b *Builder) AppendDecimal(v decimal128.Num) {
	if b.n == b.room {
		b.grow()
	}
	*(*decimal128.Num)(unsafe.Pointer(&b.values[b.n*16])) = v
	b.n++
}

// AppendTimestamp appends to a timestamp column.
func (b *Builder) AppendTimestamp(v catalog.DateTime) {
	if b.n == b.room {
		b.grow()
	}
	*(*catalog.DateTime)(unsafe.Pointer(&b.values[b.n*16])) = v
	b.n++
}

// AppendInt appends v to a column of any integer kind, if it is in range.
func (b *Builder) AppendInt(v int64) (ok bool) {
	switch {
	case b.width == 8:
		b.AppendInt64(v)
	case b.width == 4 && v == int64(int32(v)):
		b.AppendInt32(int32(v))
	case b.width == 2 && v == int64(int16(v)):
		b.AppendInt16(int16(v))
	case b.width == 1 && v == int64(int8(v)):
		b.AppendInt8(int8(v))
	default:
		return false
	}
	return true
}

// Extend adds n rows to a column of fixed width and returns them for the
// caller to fill. They hold arbitrary values, and are valid until the next append.
func Extend[T Fixed](b *Builder, n int) []T {
	b.Reserve(n)
	b.n += n
	return nocopy.Slice[T](b.values)[b.n-n : b.n]
}

// Spare returns room for the next n rows of a column of fixed width.
// [Builder.EndSpare] then appends some of them.
func Spare[T Fixed](b *Builder, n int) []T {
	b.Reserve(n)
	return nocopy.Slice[T](b.values)[b.n:][:n]
}

// SpareEnds is [Spare] for text or binary. It takes the offset at which each
// row ends, of which the first begins at [Builder.Used].
func (b *Builder) SpareEnds(n int) []int32 {
	b.Reserve(n)
	return nocopy.Slice[int32](b.values)[b.n+1:][:n]
}

// Used returns the bytes of text or binary in all rows.
func (b *Builder) Used() int { return b.used }

// EndSpare appends the first n rows of what [Spare] or [Builder.SpareEnds] returned.
func (b *Builder) EndSpare(n int) {
	b.n += n
	if b.layout == varying {
		b.used = b.end()
	}
}

// AppendBytes appends a copy of v to a text or binary column.
func (b *Builder) AppendBytes(v []byte) {
	b.ReserveBytes(len(v))
	b.used += copy(b.data[b.used:], v)
	b.endAt(b.used)
}

// AppendPrefix is [Builder.AppendBytes] of v[:n], and faster for a short
// value that v goes on after, such as a field of a message.
func (b *Builder) AppendPrefix(v []byte, n int) {
	if n > short || len(v) < short || len(b.data)-b.used < short || b.n == b.room {
		b.AppendBytes(v[:n])
		return
	}
	copyShort(b.data[b.used:], v)
	b.used += n
	b.n++
	*(*int32)(unsafe.Pointer(&b.values[b.n*4])) = int32(b.used)
}

const short = 32

// copyShort copies a constant number of bytes, in a few moves rather than a call.
func copyShort(dst, src []byte) {
	to, from := (*[short]byte)(dst), (*[short]byte)(src)
	*(*[16]byte)(to[:16]) = [16]byte(from[:16])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}

// AppendString appends v to a text or binary column.
func (b *Builder) AppendString(v string) { b.AppendBytes(nocopy.StringBytes(v)) }

// Spare returns at least n bytes in which to write the next value of a text
// or binary column. [Builder.EndBytes] then appends it.
func (b *Builder) Spare(n int) []byte {
	b.ReserveBytes(n)
	return b.data[b.used:]
}

// EndBytes appends the first n bytes of what [Builder.Spare] returned.
func (b *Builder) EndBytes(n int) {
	b.used += n
	b.endAt(b.used)
}

// EndEach is [Builder.EndBytes] for each of sizes.
func (b *Builder) EndEach(sizes []int64) {
	if len(sizes) == 0 {
		return
	}
	b.Reserve(len(sizes))
	ends, used := nocopy.Slice[int32](b.values)[b.n+1:][:len(sizes)], b.used
	for i, size := range sizes {
		used += int(size)
		ends[i] = int32(used)
	}
	b.n, b.used = b.n+len(sizes), used
}

// EndList appends an array or map of what was appended to the Children since
// the row before.
func (b *Builder) EndList() { b.endAt(b.Children[0].n) }

// AppendList appends an array or map that takes the next n rows of the
// Children, which may be appended before or after.
func (b *Builder) AppendList(n int) { b.endAt(b.end() + n) }

func (b *Builder) endAt(offset int) {
	if b.n == b.room {
		b.grow()
	}
	b.n++
	*(*int32)(unsafe.Pointer(&b.values[b.n*4])) = int32(offset)
}

// EndStruct appends a struct or union of the Children's values in that row.
// A child that has none is NULL, and takes [Builder.Pad] before its next value.
func (b *Builder) EndStruct() { b.EndStructs(1) }

// EndStructs is [Builder.EndStruct] n times.
func (b *Builder) EndStructs(n int) {
	b.Reserve(n)
	b.n += n
}

// AppendNull appends NULL. For a struct it pads the Children too.
func (b *Builder) AppendNull() { b.AppendNulls(1) }

// Pad appends NULLs until b has n rows.
func (b *Builder) Pad(n int) {
	if b.n < n {
		b.AppendNulls(n - b.n)
	}
}

// AppendNulls appends n NULLs, which hold zero or nothing.
func (b *Builder) AppendNulls(n int) {
	if n == 0 {
		return
	}
	b.Reserve(n)
	b.needValid()
	from, to := b.n, b.n+n
	switch b.layout {
	case fixed, boolean:
		clear(b.values[from*b.width : to*b.width])
	case varying, list:
		repeatFirst(nocopy.Slice[int32](b.values)[from : to+1])
	case record:
		for _, c := range b.Children {
			c.Pad(to)
		}
	}
	b.clearValid(uint(from), uint(to))
	b.n = to
	b.nulls += n
}

func repeatFirst(offsets []int32) {
	end := offsets[0]
	for len(offsets) >= 4 {
		offsets[0], offsets[1], offsets[2], offsets[3] = end, end, end, end
		offsets = offsets[4:]
	}
	for i := range offsets {
		offsets[i] = end
	}
}

// clearValid clears the bits of new rows, a word at a time.
func (b *Builder) clearValid(from, to uint) {
	for from < to {
		word, n := b.valid[from/64*8:], min(to-from, 64-from%64)
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)&^((1<<n-1)<<(from%64)))
		from += n
	}
}

// IsNull reports whether row i is NULL.
func (b *Builder) IsNull(i int) bool { return b.nulls > 0 && !bitutil.BitIsSet(b.valid, i) }

// SetNull makes row i NULL, leaving its value and its Children as they are.
func (b *Builder) SetNull(i int) {
	b.needValid()
	if bitutil.BitIsSet(b.valid, i) {
		bitutil.ClearBit(b.valid, i)
		b.nulls++
	}
}

// Bytes returns the stored form of row i of a scalar column, which is the
// same for equal values. It is valid until the next append.
func (b *Builder) Bytes(i int) []byte {
	if b.layout == varying {
		offsets := b.offsets()
		return b.data[offsets[i]:offsets[i+1]]
	}
	return b.values[i*b.width : (i+1)*b.width]
}

// Locate returns the row of an array or map that holds a row of its
// Children, and the index there. It searches from the end.
func (b *Builder) Locate(element int) (row, index int) {
	offsets := b.offsets()
	for row = b.n; int(offsets[row]) > element; {
		row--
	}
	return row, element - int(offsets[row])
}
