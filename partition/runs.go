package partition

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/calendar"
)

// scratch is the working space of one call of Route. Neighbouring rows mostly
// share a partition, so it finds runs by comparing, and looks up one row of each.
type scratch struct {
	byKey  map[string]*target // by the raw bytes of the deciding columns
	byPath map[string]*target
	// byPeriod is a cache in front of byKey, for when the time alone decides.
	byPeriod [1024]struct {
		period int64
		target *target
	}

	columns []keyColumn
	n       int32
	key     []byte
	batch   int // tells this batch's targets from those of earlier ones
	targets []*target
	runs    []run
	rows    []int32
	groups  []Group
}

type target struct {
	values []string
	path   string
	batch  int
	rows   int32 // how many, and then where the next one goes
}

type run struct {
	target     *target
	start, end int32
}

// keyColumn is a column that decides the partition.
type keyColumn struct {
	arr   arrow.Array
	nulls bool
	// Text has offsets into data, and other values a width.
	data    []byte
	offsets []int32
	width   int
	// An event time counts by its period.
	times  []catalog.DateTime
	period int64
}

func (s *scratch) start(r *Router, batch arrow.RecordBatch) {
	s.n, s.columns, s.targets, s.runs = int32(batch.NumRows()), s.columns[:0], s.targets[:0], s.runs[:0]
	s.batch++
	for i := r.first; i < len(r.schema) && s.n > 0; i++ {
		arr := batch.Column(i)
		c, data := keyColumn{arr: arr, nulls: arr.NullN() > 0}, arr.Data()
		_, isBool := arr.(*array.Boolean)
		switch layout := data.DataType().Layout().Buffers; {
		case r.period > 0 && i == len(r.schema)-1:
			c.times, c.period = arr.(*catalog.TimestampArray).Values(), r.period
		case isBool:
		case len(layout) == 3:
			c.offsets = arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes())[data.Offset():]
			if values := data.Buffers()[2]; values != nil {
				c.data = values.Bytes()
			}
		default:
			c.width = layout[1].ByteWidth
			c.data = data.Buffers()[1].Bytes()[data.Offset()*c.width:]
		}
		s.columns = append(s.columns, c)
	}
}

func (c *keyColumn) raw(i int) []byte {
	switch {
	case c.offsets != nil:
		return c.data[c.offsets[i]:c.offsets[i+1]]
	case c.width > 0:
		return c.data[i*c.width:][:c.width]
	case c.arr.(*array.Boolean).Value(i):
		return oneByte
	}
	return nil
}

var oneByte = []byte{1}

// runEnd returns the first row after start that may belong elsewhere.
func (s *scratch) runEnd(start int32) int32 {
	end := int(s.n)
	// A column that is the same far ahead must not be scanned again for every
	// short run of another, so the reach grows step by step.
	for from, step := int(start)+1, 4; from < end; from, step = from+step, step*8 {
		limit := min(end, from+step)
		for i := range s.columns {
			if at := s.columns[i].differs(int(start), from, limit); at < limit {
				end, limit = at, at
			}
		}
	}
	return int32(end)
}

// differs returns the first row in [from, to) that is unlike row, or else to.
func (c *keyColumn) differs(row, from, to int) int {
	if c.nulls {
		null := c.arr.IsNull(row)
		for i := from; i < to; i++ {
			if c.arr.IsNull(i) != null {
				to = i
			}
		}
		if null {
			return to
		}
	}
	if c.times != nil {
		return c.periodEnd(calendar.Floor(c.times[row].Sec, c.period), from, to)
	}
	want := c.raw(row)
	if c.offsets != nil && c.repeats(len(want), from, to) {
		return to
	}
	for i := from; i < to; i++ {
		if !bytes.Equal(c.raw(i), want) {
			return i
		}
	}
	return to
}

// periodEnd returns the first row in [from, to) that is outside a period, or else to.
func (c *keyColumn) periodEnd(period int64, from, to int) int {
	low := period * c.period
	for i, t := range c.times[from:to] {
		if uint64(t.Sec-low) >= uint64(c.period) {
			return from + i
		}
	}
	return to
}

// repeats reports whether every text in [from, to) is that of row from-1, which
// has n bytes: they are if all are as long, and the bytes equal themselves shifted.
func (c *keyColumn) repeats(n, from, to int) bool {
	offsets := c.offsets[from-1 : to+1]
	first, last := int(offsets[0]), int(offsets[len(offsets)-1])
	if last-first != n*(to-from+1) || !bytes.Equal(c.data[first:last-n], c.data[first+n:last]) {
		return false
	}
	for i, offset := range offsets {
		if int(offset) != first+i*n {
			return false
		}
	}
	return true
}

func (s *scratch) keyOf(row int) []byte {
	s.key = s.key[:0]
	for i := range s.columns {
		switch c := &s.columns[i]; {
		case c.nulls && c.arr.IsNull(row):
			s.key = append(s.key, 0)
		case c.times != nil:
			s.key = binary.LittleEndian.AppendUint64(append(s.key, 1), uint64(calendar.Floor(c.times[row].Sec, c.period)))
		default:
			raw := c.raw(row)
			s.key = append(binary.AppendUvarint(s.key, uint64(len(raw))+1), raw...)
		}
	}
	return s.key
}

func (s *scratch) add(t *target, start, end int32) {
	if t.batch != s.batch {
		t.batch, t.rows = s.batch, 0
		s.targets = append(s.targets, t)
	}
	t.rows += end - start
	s.runs = append(s.runs, run{t, start, end})
}

// finish sorts the rows by partition, by counting.
func (s *scratch) finish() []Group {
	clear(s.columns)
	s.rows, s.groups = slices.Grow(s.rows[:0], int(s.n))[:s.n], s.groups[:0]
	var at int32
	for _, t := range s.targets {
		s.groups = append(s.groups, Group{Values: t.values, Path: t.path, Rows: s.rows[at : at+t.rows]})
		at, t.rows = at+t.rows, at
	}
	for _, r := range s.runs {
		rows := s.rows[r.target.rows:][:r.end-r.start]
		for i := range rows {
			rows[i] = r.start + int32(i)
		}
		r.target.rows += r.end - r.start
	}
	return s.groups
}
