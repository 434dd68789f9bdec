package meta

// StreamKind says what a stream holds.
type StreamKind = uint64

// The kinds of stream that matter to a full scan, and the row index.
const (
	Present        StreamKind = 0
	Data           StreamKind = 1
	Length         StreamKind = 2
	DictionaryData StreamKind = 3
	Secondary      StreamKind = 5
	RowIndex       StreamKind = 6
)

// The encodings of a column. Those with V2 use version 2 of the integer encoding.
const (
	Direct = iota
	Dictionary
	DirectV2
	DictionaryV2
)

// StripeFooter lists a stripe's streams in the order that they are stored.
type StripeFooter struct {
	Streams   []Stream
	Encodings []Encoding // by column
	Zone      string
}

// Stream describes a stream.
type Stream struct{ Kind, Column, Length uint64 }

// Encoding says how a column is stored in one stripe.
type Encoding struct{ Kind, DictionarySize uint64 }

// Append appends the message.
func (s *StripeFooter) Append(b []byte) []byte {
	for _, st := range s.Streams {
		b = appendUints(b, 1, st.Kind, st.Column, st.Length)
	}
	for _, e := range s.Encodings {
		if e.Kind == DictionaryV2 {
			b = appendUints(b, 2, e.Kind, e.DictionarySize)
		} else {
			b = appendUints(b, 2, e.Kind)
		}
	}
	return appendString(b, 3, s.Zone)
}

// ParseStripeFooter reads the message.
func ParseStripeFooter(b []byte) (s StripeFooter, err error) {
	var p parser
	for f := range p.fields(b) {
		switch f.number {
		case 1:
			var st Stream
			p.uints(f.bytes, &st.Kind, &st.Column, &st.Length)
			s.Streams = add(&p, s.Streams, st)
		case 2:
			var e Encoding
			p.uints(f.bytes, &e.Kind, &e.DictionarySize)
			s.Encodings = add(&p, s.Encodings, e)
		case 3:
			s.Zone = string(f.bytes)
		}
	}
	return s, p.err
}

// AppendIndexEntry appends one row group's entry to a row index, which is only
// a list of them.
func AppendIndexEntry(b []byte, positions []uint64, stats *Stats) []byte {
	entry := appendPacked(make([]byte, 0, 256), 1, positions...)
	return appendBytes(b, 1, appendBytes(entry, 2, stats.Append(make([]byte, 0, 128))))
}

// Epoch is 2015-01-01 00:00:00, from which timestamps are counted, in seconds since 1970.
const Epoch = 1420070400
