package encode

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/literal"
)

// maxVarint is the length of the longest varint of 128 bits.
const maxVarint = 19

type decimals struct {
	data           stream
	scales         intStream
	scale          int
	lo, hi, sum    decimal128.Num
	seen, overflow bool
}

func (c *decimals) write(e *Encoder, data *array.Data, spans []span) {
	all, out := view[decimal128.Num](data, 1), e.work.bytes[:0]
	if !c.seen {
		c.lo, c.hi, c.seen = all[spans[0].from], all[spans[0].from], true
	}
	gather(spans, func(_ int, rows span) {
		out = c.add(out, all[rows.from:rows.to])
	}, func(n int) {
		c.data.write(e, out)
		out = out[:0]
		scales := e.work.ints[:n]
		for i := range scales {
			scales[i] = int64(c.scale)
		}
		c.scales.write(e, scales, signed)
	})
}

// add appends values as zigzag varints.
func (c *decimals) add(out []byte, values []decimal128.Num) []byte {
	for _, v := range values {
		if v.Less(c.lo) {
			c.lo = v
		} else if c.hi.Less(v) {
			c.hi = v
		}
		sum := c.sum.Add(v)
		if (sum.HighBits()^c.sum.HighBits())&(sum.HighBits()^v.HighBits()) < 0 {
			c.overflow = true
		}
		c.sum = sum

		sign := uint64(v.HighBits() >> 63)
		high, low := (uint64(v.HighBits())<<1|v.LowBits()>>63)^sign, v.LowBits()<<1^sign
		for ; high != 0; high, low = high>>7, low>>7|high<<57 {
			out = append(out, byte(low)|0x80)
		}
		out = binary.AppendUvarint(out, low)
	}
	return out
}

func (c *decimals) mark(e *Encoder) {
	c.data.mark(e)
	c.scales.mark(e, signed)
}

func (c *decimals) stats(s *meta.Stats) {
	text := func(v decimal128.Num) string { return string(literal.AppendDecimal(nil, v, c.scale)) }
	s.Part, s.Bounded, s.Summed = meta.DecimalPart, c.seen, !c.overflow && c.sum.FitsInPrecision(38)
	s.MinText, s.MaxText, s.SumText = text(c.lo), text(c.hi), text(c.sum)
	c.sum, c.seen, c.overflow = decimal128.Num{}, false, false
}

func (c *decimals) close(e *Encoder) (meta.Encoding, []labelled) {
	return directV2, []labelled{{meta.Data, c.data.close(e)}, {meta.Secondary, c.scales.close(e, signed)}}
}
