package encode

import (
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
)

// uncounted is embedded by columns that have only a count for statistics.
type uncounted struct{}

func (uncounted) stats(*meta.Stats) {}

type structs struct {
	uncounted
	fields []*column
}

func (c *structs) write(e *Encoder, data *array.Data, spans []span) {
	for i, f := range c.fields {
		f.write(e, data.Children()[i], spans)
	}
}

func (*structs) mark(*Encoder)                              {}
func (*structs) close(*Encoder) (meta.Encoding, []labelled) { return direct, nil }

// lists encodes maps too, which have two children.
type lists struct {
	uncounted
	lengths  intStream
	children []*column
}

func (c *lists) write(e *Encoder, data *array.Data, spans []span) {
	offsets, elements := view[int32](data, 1), data.Children()
	writeLengths(e, &c.lengths, offsets, spans)
	shift := 0
	if len(c.children) == 2 { // Arrow has a struct between a map and its keys and values
		shift, elements = elements[0].Offset(), elements[0].Children()
	}
	frame := len(e.work.spans)
	for _, s := range spans {
		if from, to := int(offsets[s.from]), int(offsets[s.to]); from < to {
			e.work.spans = push(e.work.spans, frame, span{from + shift, to + shift})
		}
	}
	for i, child := range c.children {
		child.write(e, elements[i], e.work.spans[frame:])
	}
	e.work.spans = e.work.spans[:frame]
}

func writeLengths(e *Encoder, s *intStream, offsets []int32, spans []span) {
	lengths := &e.work.ints
	gather(spans, func(at int, rows span) {
		ends, last := offsets[rows.from+1:rows.to+1], offsets[rows.from]
		to := lengths[at:][:len(ends)]
		for i, end := range ends {
			to[i], last = int64(end-last), end
		}
	}, func(n int) { s.write(e, lengths[:n], unsigned) })
}

func (c *lists) mark(e *Encoder) { c.lengths.mark(e, unsigned) }

func (c *lists) close(e *Encoder) (meta.Encoding, []labelled) {
	return directV2, []labelled{{meta.Length, c.lengths.close(e, unsigned)}}
}

type unions struct {
	uncounted
	tags         byteStream
	alternatives []*column
}

func (c *unions) write(e *Encoder, data *array.Data, spans []span) {
	fields := data.Children()
	tags := view[byte](fields[0].(*array.Data), 1)[fields[0].Offset():]
	for _, s := range spans {
		c.tags.write(e, tags[s.from:s.to]...)
	}
	frame := len(e.work.spans)
	for tag, alternative := range c.alternatives {
		for _, s := range spans {
			for i := s.from; i < s.to; i++ {
				if int(tags[i]) == tag {
					e.work.spans = push(e.work.spans, frame, span{i, i + 1})
				}
			}
		}
		alternative.write(e, fields[1+tag], e.work.spans[frame:])
		e.work.spans = e.work.spans[:frame]
	}
}

func (c *unions) mark(e *Encoder) { c.tags.mark(e) }

func (c *unions) close(e *Encoder) (meta.Encoding, []labelled) {
	return direct, []labelled{{meta.Data, c.tags.close(e)}}
}
