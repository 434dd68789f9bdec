package meta

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Part is the kind of a column's statistics, numbered as its field.
type Part uint8

// The parts. A nested column has NoPart.
const (
	NoPart        Part = 0
	IntegerPart   Part = 2
	DoublePart    Part = 3
	StringPart    Part = 4
	BooleanPart   Part = 5
	DecimalPart   Part = 6
	DatePart      Part = 7
	BinaryPart    Part = 8
	TimestampPart Part = 9
)

// Stats describes a column's values in a row group, stripe or file. Readers
// skip rows by them, so bounds may be too wide but never too narrow.
type Stats struct {
	Count   uint64 // of values that are not NULL
	HasNull bool
	Part    Part
	// Bounded and Summed say that both bounds, and the sum, are known. Local
	// says so of a timestamp's LocalMin and LocalMax.
	Bounded, Summed, Local bool

	// Of integers, dates, and timestamps in milliseconds. Sum is also the
	// length of strings and binaries, and the number of true booleans.
	Min, Max, Sum int64
	// The only bounds of timestamps that Hive 2.1 knows. It takes them to be in its own zone.
	LocalMin, LocalMax           int64
	MinFloat, MaxFloat, SumFloat float64
	MinText, MaxText, SumText    string // of strings and decimals
}

// Append appends the message.
func (s *Stats) Append(b []byte) []byte {
	b = appendUint(b, 1, s.Count)
	if s.Part != NoPart {
		b = appendBytes(b, protowire.Number(s.Part), s.appendSum(s.appendBounds(make([]byte, 0, 64))))
	}
	return appendUint(b, 10, protowire.EncodeBool(s.HasNull))
}

func appendFloat(b []byte, number protowire.Number, v float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(b, number, protowire.Fixed64Type), math.Float64bits(v))
}

func (s *Stats) appendBounds(b []byte) []byte {
	if s.Local {
		b = appendInt(appendInt(b, 1, s.LocalMin), 2, s.LocalMax)
	}
	if !s.Bounded {
		return b
	}
	switch s.Part {
	case IntegerPart, DatePart:
		return appendInt(appendInt(b, 1, s.Min), 2, s.Max)
	case TimestampPart:
		return appendInt(appendInt(b, 3, s.Min), 4, s.Max)
	case DoublePart:
		return appendFloat(appendFloat(b, 1, s.MinFloat), 2, s.MaxFloat)
	case StringPart, DecimalPart:
		return appendString(appendString(b, 1, s.MinText), 2, s.MaxText)
	}
	return b
}

func (s *Stats) appendSum(b []byte) []byte {
	if !s.Summed {
		return b
	}
	switch s.Part {
	case IntegerPart, StringPart:
		return appendInt(b, 3, s.Sum)
	case BinaryPart:
		return appendInt(b, 1, s.Sum)
	case BooleanPart:
		return appendPacked(b, 1, uint64(s.Sum))
	case DoublePart:
		return appendFloat(b, 3, s.SumFloat)
	case DecimalPart:
		return appendString(b, 3, s.SumText)
	}
	return b
}

// ParseStats reads the message.
func ParseStats(b []byte) (Stats, error) {
	var p parser
	s := Stats{HasNull: true} // as Java takes it where old writers do not say
	for f := range p.fields(b) {
		switch {
		case f.number == 1:
			s.Count = f.value
		case f.number == 10:
			s.HasNull = f.value != 0
		case f.number < 10:
			s.Part = Part(f.number)
			p.parsePart(&s, f.bytes)
		}
	}
	return s, p.err
}

func (p *parser) parsePart(s *Stats, b []byte) {
	var part [6]field
	for f := range p.fields(b) {
		if int(f.number) < len(part) {
			part[f.number] = f
		}
	}
	has := func(i int) bool { return part[i].number != 0 }
	integer := func(i int) int64 { return protowire.DecodeZigZag(part[i].value) }
	float := func(i int) float64 { return math.Float64frombits(part[i].value) }
	text := func(i int) string { return string(part[i].bytes) }

	s.Bounded, s.Summed = has(1) && has(2), has(3)
	switch s.Part {
	case IntegerPart, DatePart:
		s.Min, s.Max, s.Sum = integer(1), integer(2), integer(3)
	case DoublePart:
		s.MinFloat, s.MaxFloat, s.SumFloat = float(1), float(2), float(3)
	case DecimalPart:
		s.MinText, s.MaxText, s.SumText = text(1), text(2), text(3)
	case StringPart: // fields 4 and 5 stand in for bounds that were shortened
		s.MinText, s.MaxText, s.Sum = text(1)+text(4), text(2)+text(5), integer(3)
		s.Bounded = has(1) != has(4) && has(2) != has(5)
	case BinaryPart:
		s.Sum, s.Summed = integer(1), has(1)
	case BooleanPart:
		counts := p.numbers(nil, part[1])
		if s.Summed = has(1) && len(counts) == 1; s.Summed {
			s.Sum = int64(counts[0])
		}
	case TimestampPart:
		s.LocalMin, s.LocalMax, s.Min, s.Max = integer(1), integer(2), integer(3), integer(4)
		s.Local, s.Bounded, s.Summed = s.Bounded, has(3) && has(4), false
	}
}

// LacksBounds reports whether there are values of a kind that has bounds, but none are known.
func (s *Stats) LacksBounds() bool {
	return s.Count > 0 && !s.Bounded && !s.Local && s.Part != NoPart && s.Part != BooleanPart && s.Part != BinaryPart
}
