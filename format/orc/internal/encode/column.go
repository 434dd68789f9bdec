package encode

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

// span is a run of an array's rows. ORC stores nothing for a NULL, nor for
// anything inside one, so each column is told which runs count.
type span struct{ from, to int }

// values encodes what a column holds besides its NULLs.
type values interface {
	// write adds rows of data that are not NULL. The spans count from the start
	// of its buffers, and are not empty.
	write(e *Encoder, data *array.Data, spans []span)
	// mark notes where a row group starts.
	mark(e *Encoder)
	// stats describes the values since it was last called. The count is already in s.
	stats(s *meta.Stats)
	// close returns the streams in the order of their positions in the index.
	close(e *Encoder) (meta.Encoding, []labelled)
}

type labelled struct {
	kind meta.StreamKind
	*stream
}

// column encodes one node of the type tree for one stripe.
type column struct {
	values  values
	present bitStream
	owed    int // rows that are not NULL, and not yet in present
	group   struct {
		Count   uint64
		HasNull bool
	}
	groups []byte // the statistics of past row groups, each after its length
}

func (e *Encoder) addColumn(t catalog.Type) *column {
	c, id := &column{}, len(e.columns)
	e.columns = append(e.columns, c)
	if id == len(e.lessons) {
		e.lessons = append(e.lessons, new(lesson))
	}
	learned := e.lessons[id]
	var children []*column
	for _, f := range t.Fields {
		children = append(children, e.addColumn(f.Type))
	}
	switch t.Kind {
	case catalog.Boolean:
		c.values = &booleans{}
	case catalog.TinyInt:
		c.values = &tinyInts{}
	case catalog.SmallInt:
		c.values = &integers[int16]{part: meta.IntegerPart}
	case catalog.Int:
		c.values = &integers[int32]{part: meta.IntegerPart}
	case catalog.BigInt:
		c.values = &integers[int64]{part: meta.IntegerPart}
	case catalog.Date:
		c.values = &integers[int32]{part: meta.DatePart}
	case catalog.Float:
		c.values = &floats[float32]{data: stream{valueWidth: 4, trials: &learned.trials}}
	case catalog.Double:
		c.values = &floats[float64]{data: stream{valueWidth: 8, trials: &learned.trials}}
	case catalog.Decimal:
		c.values = &decimals{scale: t.Scale}
	case catalog.Timestamp:
		c.values = &timestamps{}
	case catalog.Array, catalog.Map:
		c.values = &lists{children: children}
	case catalog.Struct:
		c.values = &structs{fields: children}
	case catalog.Union:
		c.values = &unions{alternatives: children}
	default:
		c.values = e.newStrings(t, learned)
	}
	return c
}

// write adds rows of an array, counted from its offset.
func (c *column) write(e *Encoder, of arrow.ArrayData, rows []span) {
	data := of.(*array.Data) // whose methods can be inlined
	frame := len(e.work.spans)
	stack, offset := e.work.spans, data.Offset()
	if validity := data.Buffers()[0]; data.NullN() == 0 || validity == nil || validity.Len() == 0 {
		for _, r := range rows {
			stack = append(stack, span{r.from + offset, r.to + offset})
			c.owed += r.to - r.from
			c.group.Count += uint64(r.to - r.from)
		}
	} else {
		c.settle(e)
		for _, r := range rows {
			stack = c.sift(e, stack, frame, validity.Bytes(), span{r.from + offset, r.to + offset})
		}
	}
	if e.work.spans = stack; len(stack) > frame {
		c.values.write(e, data, stack[frame:])
	}
	e.work.spans = e.work.spans[:frame]
}

// sift records which rows are NULL, and pushes the runs of the others.
func (c *column) sift(e *Encoder, stack []span, frame int, validity []byte, rows span) []span {
	for at := rows.from; at < rows.to; at += wordBits {
		n := min(wordBits, rows.to-at)
		word := loadBits(validity, at, n)
		c.present.write(e, word, n)
		count := bits.OnesCount64(word)
		c.group.Count += uint64(count)
		c.group.HasNull = c.group.HasNull || count < n
		for word != 0 {
			carried := word + word&-word // clears the lowest run, and sets the bit above it
			stack = push(stack, frame, span{at + bits.TrailingZeros64(word), at + bits.TrailingZeros64(carried)})
			word &= carried
		}
	}
	return stack
}

// push adds s to the frame at the top of the stack, joining it to a neighbour.
func push(stack []span, frame int, s span) []span {
	if last := len(stack) - 1; last >= frame && stack[last].to == s.from {
		stack[last].to = s.to
		return stack
	}
	return append(stack, s)
}

func (c *column) settle(e *Encoder) {
	for c.owed > 0 {
		n := min(c.owed, wordBits)
		c.present.write(e, 1<<n-1, n)
		c.owed -= n
	}
}

func (c *column) endGroup(e *Encoder) {
	c.settle(e)
	s := meta.Stats{Count: c.group.Count, HasNull: c.group.HasNull}
	c.values.stats(&s)
	c.group.Count, c.group.HasNull = 0, false
	message := s.Append(e.work.bytes[:0])
	c.groups = arena.Append(&e.mem, c.groups, binary.LittleEndian.AppendUint32(make([]byte, 0, 4), uint32(len(message)))...)
	c.groups = arena.Append(&e.mem, c.groups, message...)
}

// summarize merges the row groups' statistics into total, puts the stream of
// NULLs before the others if there are any, and appends the row index to dst.
func (c *column) summarize(e *Encoder, dst []byte, total *meta.Stats, streams *[]labelled) []byte {
	groups := make([]meta.Stats, 0, 1)
	for rest := c.groups; len(rest) > 0; {
		end := 4 + binary.LittleEndian.Uint32(rest)
		s, _ := meta.ParseStats(rest[4:end]) // our own
		if text, ok := c.values.(*stringColumn); ok && len(groups) < len(text.late) {
			text.late[len(groups)].bound(&s)
		}
		total.Merge(&s)
		groups, rest = append(groups, s), rest[end:]
	}
	arena.Free(&e.mem, &c.groups)
	if total.HasNull {
		*streams = slices.Insert(*streams, 0, labelled{meta.Present, c.present.close(e)})
	} else {
		arena.Free(&e.mem, &c.present.pending)
		arena.Free(&e.mem, &c.present.raw)
		arena.Free(&e.mem, &c.present.marks)
	}
	positions := make([]uint64, 0, 16)
	for i := range groups {
		positions = positions[:0]
		for _, s := range *streams {
			positions = s.appendPosition(positions, i)
		}
		dst = meta.AppendIndexEntry(dst, positions, &groups[i])
	}
	return dst
}

// view returns a buffer of data as values.
func view[T any](data *array.Data, buffer int) []T {
	if data.Buffers()[buffer] == nil {
		return nil
	}
	return nocopy.Slice[T](data.Buffers()[buffer].Bytes())
}

// gather has fill put the rows of spans at successive places in some scratch
// space, and has flush take them whenever there are a step's worth, and at the end.
func gather(spans []span, fill func(at int, rows span), flush func(n int)) {
	at := 0
	for _, s := range spans {
		for s.from < s.to {
			n := min(s.to-s.from, step-at)
			fill(at, span{s.from, s.from + n})
			s.from += n
			if at += n; at == step {
				flush(at)
				at = 0
			}
		}
	}
	if at > 0 {
		flush(at)
	}
}
