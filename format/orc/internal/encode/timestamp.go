package encode

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
)

const milli = 1_000_000 // in nanoseconds

// timestamps stores the wall clock as if it were UTC, which the stripe then
// names as its zone. Readers in every zone show the same digits.
type timestamps struct {
	seconds, nanos intStream
	lo, hi         int64 // in milliseconds, rounded outwards
	seen           bool
}

func (c *timestamps) write(e *Encoder, data *array.Data, spans []span) {
	all, seconds, nanos := view[catalog.DateTime](data, 1), &e.work.ints, &e.work.extra
	if !c.seen {
		c.lo, c.hi, c.seen = 1<<63-1, -1<<63, true
	}
	gather(spans, func(at int, rows span) {
		c.split(seconds[at:], nanos[at:], all[rows.from:rows.to])
	}, func(n int) {
		c.seconds.write(e, seconds[:n], signed)
		c.nanos.write(e, nanos[:n], unsigned)
	})
}

func (c *timestamps) split(seconds, nanos []int64, values []catalog.DateTime) {
	lo, hi := c.lo, c.hi
	seconds, nanos = seconds[:len(values)], nanos[:len(values)]
	for i, v := range values {
		ms := uint32(v.Nsec) / milli
		at := v.Sec*1000 + int64(ms)
		lo = min(lo, at)
		if int64(ms)*milli == v.Nsec {
			nanos[i] = int64(packedMillis[ms])
		} else {
			nanos[i] = packNanos(uint32(v.Nsec))
			at++
		}
		hi = max(hi, at)
		if v.Sec < 0 && ms > 0 { // Java divides milliseconds towards zero
			v.Sec++
		}
		seconds[i] = v.Sec - meta.Epoch
	}
	c.lo, c.hi = lo, hi
}

// packNanos puts the number of trailing zeros, less one, in the low three bits.
func packNanos(n uint32) int64 {
	if n == 0 || n%100 != 0 {
		return int64(n) << 3
	}
	zeros := int64(1)
	for n /= 100; n%10 == 0; n /= 10 {
		zeros++
	}
	return int64(n)<<3 | zeros
}

var packedMillis = func() (table [1000]uint16) {
	for ms := range table {
		table[ms] = uint16(packNanos(uint32(ms) * milli))
	}
	return table
}()

func (c *timestamps) mark(e *Encoder) {
	c.seconds.mark(e, signed)
	c.nanos.mark(e, unsigned)
}

func (c *timestamps) stats(s *meta.Stats) {
	const day = 24 * 60 * 60 * 1000 // covers whatever zone an old reader is in
	s.Part, s.Bounded, s.Local = meta.TimestampPart, c.seen, c.seen
	s.Min, s.Max, s.LocalMin, s.LocalMax = c.lo, c.hi, c.lo-day, c.hi+day
	c.seen = false
}

func (c *timestamps) close(e *Encoder) (meta.Encoding, []labelled) {
	return directV2, []labelled{{meta.Data, c.seconds.close(e, signed)}, {meta.Secondary, c.nanos.close(e, unsigned)}}
}
