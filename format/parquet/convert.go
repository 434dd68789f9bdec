package parquet

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/calendar"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

// converter turns PLAIN values into as many of Arrow's as fill dst. It returns
// the bytes that it took, or -1 if they are malformed. src has slack, and is
// long enough unless its values vary in width.
type converter func(dst, src []byte) int

// newConverter returns the converter of a leaf and the width of what it makes,
// or nil for text and binary.
func newConverter(in *input, f *field, zone *time.Location) (converter, int, error) {
	stored, width := f.element.GetType(), storedWidth(f.element)
	logical := logicalType(f.element)
	switch kind := f.typ.Kind; {
	case kind == catalog.String, kind == catalog.Binary, kind == catalog.Unknown:
		return nil, 0, nil
	case kind == catalog.TinyInt:
		return castWords[int8, int32], 1, nil
	case kind == catalog.SmallInt:
		return castWords[int16, int32], 2, nil
	case kind == catalog.BigInt && stored == meta.Type_INT32:
		return castWords[int64, uint32], 8, nil
	case kind == catalog.Date && in.hybridDates():
		return readHybridDates, 4, nil
	case kind == catalog.Decimal && logical.DECIMAL == nil:
		return readWordDecimals[uint64], 16, nil
	case kind == catalog.Decimal && stored == meta.Type_INT32:
		return readWordDecimals[int32], 16, nil
	case kind == catalog.Decimal && stored == meta.Type_INT64:
		return readWordDecimals[int64], 16, nil
	case kind == catalog.Decimal:
		return func(dst, src []byte) int { return readDecimals(nocopy.Slice[decimal128.Num](dst), src, width) }, 16, nil
	case stored == meta.Type_INT96:
		c, err := in.int96Clock(zone)
		return c.readInt96, 16, err
	case kind == catalog.Timestamp:
		c, unit := in.int64Clock(logical.TIMESTAMP, zone), timeUnit(logical.TIMESTAMP)
		return func(dst, src []byte) int { return c.readInt64(nocopy.Slice[catalog.DateTime](dst), src, unit) }, 16, nil
	}
	return func(dst, src []byte) int { return copy(dst, src) }, width, nil
}

func castWords[To integer, From int32 | uint32](dst, src []byte) int {
	out := nocopy.Slice[To](dst)
	for i, v := range nocopy.Slice[From](src)[:len(out)] {
		out[i] = To(v)
	}
	return 4 * len(out)
}

func readHybridDates(dst, src []byte) int {
	out := nocopy.Slice[int32](dst)
	for i, day := range nocopy.Slice[int32](src)[:len(out)] {
		out[i] = int32(calendar.FromHybrid(int64(day)))
	}
	return len(dst)
}

func readWordDecimals[From int32 | int64 | uint64](dst, src []byte) int {
	out := nocopy.Slice[decimal128.Num](dst)
	for i, v := range nocopy.Slice[From](src)[:len(out)] {
		out[i] = decimal128.New(int64(v>>16>>16>>16>>16), uint64(v)) // the sign, if From has one
	}
	return len(out) * binary.Size(From(0))
}

// readDecimals reads big-endian numbers of a width, or with length prefixes.
func readDecimals(out []decimal128.Num, src []byte, width int) int {
	size, position := len(src), 0
	src = src[:cap(src)]
	if width > 0 && width <= 8 {
		for i := range out {
			v := int64(binary.BigEndian.Uint64(src[i*width:])) >> (uint(64-8*width) & 63)
			out[i] = decimal128.New(v>>63, uint64(v))
		}
		return len(out) * width
	}
	for i := range out {
		from, to := nextPlain(src, position, width)
		if to > size || from == to {
			return -1
		}
		for ; to-from > 16; from++ { // only copies of the sign may come first
			if src[from] != byte(int8(src[from+1])>>7) {
				return -1
			}
		}
		if first := int64(binary.BigEndian.Uint64(src[from:])); to-from <= 8 {
			out[i] = decimal128.FromI64(first >> (64 - 8*(to-from)))
		} else {
			out[i] = decimal128.New(first>>(128-8*(to-from)), binary.BigEndian.Uint64(src[to-8:]))
		}
		position = to
	}
	return position
}

func (c clock) readInt96(dst, src []byte) int {
	out := nocopy.Slice[catalog.DateTime](dst)
	in := nocopy.Slice[[3]uint32](src)[:len(out)]
	for i := range out {
		v := &in[i]
		second, nanos := calendar.Divide(int64(v[0])|int64(v[1])<<32, 1e9)
		out[i] = catalog.DateTime{Sec: (int64(int32(v[2]))-julianEpoch)*secondsPerDay + second, Nsec: nanos}
	}
	c.shift(out)
	return 12 * len(out)
}

func (c clock) readInt64(out []catalog.DateTime, src []byte, unit time.Duration) int {
	for i, v := range nocopy.Slice[int64](src)[:len(out)] {
		var second, rest int64
		switch unit { // dividing by a constant is many times faster
		case time.Millisecond:
			second, rest = calendar.Divide(v, 1e3)
		case time.Microsecond:
			second, rest = calendar.Divide(v, 1e6)
		default:
			second, rest = calendar.Divide(v, 1e9)
		}
		out[i] = catalog.DateTime{Sec: second, Nsec: rest * int64(unit)}
	}
	c.shift(out)
	return 8 * len(out)
}

func (c clock) shift(values []catalog.DateTime) {
	if c == (clock{}) {
		return
	}
	for i := range values {
		if v := &values[i]; c.zone != nil || v.Sec < calendar.Year1900 {
			v.Sec = c.wall(v.Sec)
		}
	}
}
