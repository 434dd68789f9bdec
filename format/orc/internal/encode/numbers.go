package encode

import (
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

const (
	signed   = true
	unsigned = false
)

var (
	direct   = meta.Encoding{Kind: meta.Direct}
	directV2 = meta.Encoding{Kind: meta.DirectV2}
)

type booleans struct {
	data  bitStream
	trues int
}

func (c *booleans) write(e *Encoder, data *array.Data, spans []span) {
	bitmap := view[byte](data, 1)
	for _, s := range spans {
		for at := s.from; at < s.to; at += wordBits {
			n := min(wordBits, s.to-at)
			word := loadBits(bitmap, at, n)
			c.trues += bits.OnesCount64(word)
			c.data.write(e, word, n)
		}
	}
}

func (c *booleans) mark(e *Encoder) { c.data.mark(e) }

func (c *booleans) stats(s *meta.Stats) {
	s.Part, s.Summed, s.Sum, c.trues = meta.BooleanPart, true, int64(c.trues), 0
}

func (c *booleans) close(e *Encoder) (meta.Encoding, []labelled) {
	return direct, []labelled{{meta.Data, c.data.close(e)}}
}

// intStats gathers the statistics of integers.
type intStats struct {
	lo, hi, sum    int64
	seen, overflow bool
}

// add takes at most a step of values.
func (t *intStats) add(values []int64) {
	if !t.seen {
		t.lo, t.hi, t.seen = values[0], values[0], true
	}
	lo, hi := t.lo, t.hi
	var sum, tops int64
	for _, v := range values {
		lo, hi, sum, tops = min(lo, v), max(hi, v), sum+v, tops+v>>32
	}
	// The sum of the top halves is within a step of the true sum's top half.
	total := t.sum + sum
	wrapped := uint64(sum>>32-tops) > step
	t.overflow = t.overflow || wrapped || (total > t.sum) != (sum > 0)
	t.lo, t.hi, t.sum = lo, hi, total
}

func (t *intStats) take(s *meta.Stats, part meta.Part) {
	s.Part, s.Bounded, s.Summed, s.Min, s.Max, s.Sum = part, t.seen, !t.overflow, t.lo, t.hi, t.sum
	*t = intStats{}
}

// widened passes the rows of data to take as int64, a step at a time.
func widened[T int8 | int16 | int32 | int64](e *Encoder, data *array.Data, spans []span, take func([]int64)) {
	all, ints := view[T](data, 1), &e.work.ints
	if wide, ok := any(all).([]int64); ok && len(spans) == 1 {
		for s := spans[0]; s.from < s.to; s.from += step {
			take(wide[s.from:min(s.to, s.from+step)])
		}
		return
	}
	gather(spans, func(at int, rows span) {
		from := all[rows.from:rows.to]
		to := ints[at:][:len(from)]
		for i, v := range from {
			to[i] = int64(v)
		}
	}, func(n int) { take(ints[:n]) })
}

type tinyInts struct {
	data  byteStream
	tally intStats
}

func (c *tinyInts) write(e *Encoder, data *array.Data, spans []span) {
	widened[int8](e, data, spans, c.tally.add)
	all := view[byte](data, 1)
	gather(spans, func(_ int, rows span) { c.data.write(e, all[rows.from:rows.to]...) }, func(int) {})
}

func (c *tinyInts) mark(e *Encoder)     { c.data.mark(e) }
func (c *tinyInts) stats(s *meta.Stats) { c.tally.take(s, meta.IntegerPart) }

func (c *tinyInts) close(e *Encoder) (meta.Encoding, []labelled) {
	return direct, []labelled{{meta.Data, c.data.close(e)}}
}

// integers encodes dates too.
type integers[T int16 | int32 | int64] struct {
	data  intStream
	tally intStats
	part  meta.Part
}

func (c *integers[T]) write(e *Encoder, data *array.Data, spans []span) {
	widened[T](e, data, spans, func(values []int64) {
		c.tally.add(values)
		c.data.write(e, values, signed)
	})
}

func (c *integers[T]) mark(e *Encoder)     { c.data.mark(e, signed) }
func (c *integers[T]) stats(s *meta.Stats) { c.tally.take(s, c.part) }

func (c *integers[T]) close(e *Encoder) (meta.Encoding, []labelled) {
	return directV2, []labelled{{meta.Data, c.data.close(e, signed)}}
}

type floats[T float32 | float64] struct {
	data      stream
	lo, hi    T
	sum       float64
	seen, nan bool
}

func (c *floats[T]) write(e *Encoder, data *array.Data, spans []span) {
	if !c.seen {
		c.lo, c.hi, c.seen = T(math.Inf(1)), T(math.Inf(-1)), true
	}
	all := view[T](data, 1)
	if len(spans) == 1 {
		c.add(e, all[spans[0].from:spans[0].to])
		return
	}
	// A loop that only moves the values lets their cache misses overlap.
	dense := nocopy.Slice[T](nocopy.Bytes(e.work.ints[:]))
	gather(spans, func(at int, rows span) {
		for i, v := range all[rows.from:rows.to] {
			dense[at+i] = v
		}
	}, func(n int) { c.add(e, dense[:n]) })
}

func (c *floats[T]) add(e *Encoder, values []T) {
	lo, hi, sum := c.lo, c.hi, c.sum
	for _, v := range values {
		if sum += float64(v); v >= lo && v <= hi {
			continue
		}
		if v < lo {
			lo = v
		}
		if v > hi {
			hi = v
		}
		c.nan = c.nan || math.IsNaN(float64(v))
	}
	c.lo, c.hi, c.sum = lo, hi, sum
	c.data.write(e, nocopy.Bytes(values)) // little-endian, as Arrow's are
}

func (c *floats[T]) mark(e *Encoder) { c.data.mark(e) }

// stats orders values as Java does: -0 below 0, and NaN above all.
func (c *floats[T]) stats(s *meta.Stats) {
	lo, hi := float64(c.lo), float64(c.hi)
	if lo == 0 {
		lo = math.Copysign(0, -1)
	}
	if hi == 0 {
		hi = 0
	}
	if lo > hi {
		lo = math.NaN()
	}
	if c.nan {
		hi = math.NaN()
	}
	s.Part, s.Bounded, s.Summed, s.MinFloat, s.MaxFloat, s.SumFloat = meta.DoublePart, c.seen, true, lo, hi, c.sum
	c.sum, c.seen, c.nan = 0, false, false
}

func (c *floats[T]) close(e *Encoder) (meta.Encoding, []labelled) {
	return direct, []labelled{{meta.Data, c.data.close(e)}}
}
