package decode

import (
	"cmp"
	"errors"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

func booleans(data *bitRuns) values {
	return fixed(func(out []bool) error {
		in, err := data.take(len(out))
		copy(nocopy.Bytes(out), in)
		return err
	})
}

func tinyInts(data *runs[byte]) values {
	return fixed(func(out []int8) error {
		in, err := data.take(len(out))
		copy(nocopy.Bytes(out), in)
		return err
	})
}

var errRange = errors.New("a value is beyond the range of its type")

func integers[T int16 | int32 | int64](data *runs[int64]) values {
	return fixed(func(out []T) error { return narrow(out, data) })
}

func narrow[T int16 | int32 | int64](out []T, data *runs[int64]) error {
	in, err := data.take(len(out))
	if err != nil {
		return err
	}
	var lost int64
	for i, v := range in[:len(out)] {
		out[i] = T(v)
		lost |= int64(T(v)) ^ v
	}
	if lost != 0 {
		return errRange
	}
	return nil
}

func floats[T float32 | float64](data *stream) values {
	return fixed(func(out []T) error {
		for raw := nocopy.Bytes(out); len(raw) > 0; { // little-endian, as Arrow's are
			b, err := data.next(len(raw))
			if err != nil {
				return err
			}
			raw = raw[copy(raw, b):]
		}
		return nil
	})
}

// maxVarint is the length of the longest varint of 128 bits.
const maxVarint = 19

// decimals gives NULL for a value that the type cannot hold, as Hive does. Only
// files from before Hive had precisions should have such values.
func (c *node) decimals(data *stream, scales *runs[int64], t catalog.Type) values {
	var unfit []int // among the rows that are not NULL
	limit := decimal128.GetMaxValue(int32(t.Precision))
	read := fixed(func(out []decimal128.Num) error {
		stored, err := scales.take(len(out))
		src, peekErr := data.peek(len(out) * maxVarint)
		if err = cmp.Or(err, peekErr); err != nil {
			return err
		}
		at := 0
		for i, scale := range stored {
			v, n := varint128(src[at:])
			if n == 0 {
				return errors.New("a decimal is cut short or longer than 128 bits")
			}
			at += n
			ok := true
			if scale != int64(t.Scale) {
				v, ok = rescale(v, int64(t.Scale)-scale, t.Precision)
			}
			if out[i] = v; !ok || !within(v, limit) {
				out[i], unfit = decimal128.Num{}, append(unfit, i)
			}
		}
		data.discard(at)
		return nil
	})
	return func(b *column.Builder, rs rows) error {
		first := b.Len()
		unfit = unfit[:0]
		err := read(b, rs)
		for row, seen, rest := 0, 0, unfit; len(rest) > 0; row++ {
			if rs.valid != nil && rs.valid[row] == 0 {
				continue
			}
			if seen++; seen > rest[0] {
				b.SetNull(first + row)
				rest, c.hadNull = rest[1:], true
			}
		}
		return err
	}
}

func within(v, limit decimal128.Num) bool { return !limit.Less(v) && !v.Less(limit.Negate()) }

// varint128 reads a zigzag varint. It uses no bytes if src starts with none.
func varint128(src []byte) (v decimal128.Num, used int) {
	var high, low uint64
	for i, b := range src[:min(len(src), maxVarint)] {
		bits, shift := uint64(b&0x7f), uint(7*i)
		low |= bits << shift
		if shift >= 63 {
			high |= bits<<(shift-64) | bits>>(64-shift) // a shift that wraps round gives 0
		}
		if b < 0x80 {
			sign := -(low & 1)
			return decimal128.New(int64(high>>1^sign), (low>>1|high<<63)^sign), i + 1
		}
	}
	return v, 0
}

// rescale adds digits after the point, or drops them and rounds half up.
func rescale(v decimal128.Num, by int64, precision int) (_ decimal128.Num, ok bool) {
	switch {
	case by < -38 || v.Sign() == 0:
		return decimal128.Num{}, true
	case by >= int64(precision):
		return v, false
	case by > 0:
		return v.Mul(decimal128.GetScaleMultiplier(int(by))), within(v, decimal128.GetMaxValue(int32(precision)-int32(by)))
	}
	unit := decimal128.GetScaleMultiplier(int(-by)).BigInt()
	half := new(big.Int).Quo(unit, big.NewInt(2*int64(v.Sign())))
	return decimal128.FromBigInt(half.Quo(half.Add(half, v.BigInt()), unit)), true
}
