package meta

// Magic starts a file and ends its postscript.
const Magic = "ORC"

// PostScript ends a file, and says how to read the rest.
type PostScript struct {
	FooterLength, MetadataLength uint64
	Compression, ChunkSize       uint64
	Version                      []uint64
	WriterVersion                uint64
	Magic                        string
}

// Append appends the message.
func (s *PostScript) Append(b []byte) []byte {
	b = appendUint(b, 1, s.FooterLength)
	b = appendUint(b, 2, s.Compression)
	b = appendUint(b, 3, s.ChunkSize)
	b = appendPacked(b, 4, s.Version...)
	b = appendUint(b, 5, s.MetadataLength)
	b = appendUint(b, 6, s.WriterVersion)
	return appendString(b, 8000, Magic)
}

// ParsePostScript reads the message.
func ParsePostScript(b []byte) (s PostScript, err error) {
	var p parser
	for f := range p.fields(b) {
		switch f.number {
		case 1:
			s.FooterLength = f.value
		case 2:
			s.Compression = f.value
		case 3:
			s.ChunkSize = f.value
		case 4:
			s.Version = p.numbers(s.Version, f)
		case 5:
			s.MetadataLength = f.value
		case 6:
			s.WriterVersion = f.value
		case 8000:
			s.Magic = string(f.bytes)
		}
	}
	return s, p.err
}

// The calendars that a footer can name.
const (
	Hybrid    = 1 // Julian before 15 October 1582
	Proleptic = 2
)

// Footer lists a file's stripes and columns.
type Footer struct {
	ContentLength uint64
	Stripes       []Stripe
	Types         []Type   // in pre-order, which numbers the columns
	UserMetadata  [][]byte // each item's message
	Rows          uint64
	Stats         [][]byte // each column's message, for [ParseStats]
	Stride        uint64
	Writer        uint64 // 0 is Java, and is left out
	Encrypted     bool
	Calendar      uint64 // 0 is left out
	Software      string
}

// Stripe locates a stripe.
type Stripe struct{ Offset, IndexLength, DataLength, FooterLength, Rows uint64 }

// Size returns the stripe's length in bytes.
func (s Stripe) Size() uint64 { return s.IndexLength + s.DataLength + s.FooterLength }

// TypeKind is the kind of a column.
type TypeKind uint64

// The kinds of column.
const (
	Boolean TypeKind = iota
	Byte
	Short
	Int
	Long
	Float
	Double
	String
	Binary
	Timestamp
	List
	Map
	Struct
	Union
	Decimal
	Date
	Varchar
	Char
	TimestampInstant
)

// Type is a node of the tree of columns.
type Type struct {
	Kind                     TypeKind
	Children                 []uint64
	Names                    []string
	Length, Precision, Scale uint64
	Attributes               [][]byte // each one's message
}

// AppendTypes appends the footer's fields for types.
func AppendTypes(b []byte, types []Type) []byte {
	var m []byte
	for _, t := range types {
		m = appendPacked(appendUint(m[:0], 1, uint64(t.Kind)), 2, t.Children...)
		for _, name := range t.Names {
			m = appendString(m, 3, name)
		}
		if t.Kind == Varchar || t.Kind == Char {
			m = appendUint(m, 4, t.Length)
		}
		if t.Kind == Decimal && t.Precision > 0 {
			m = appendUint(appendUint(m, 5, t.Precision), 6, t.Scale)
		}
		for _, a := range t.Attributes {
			m = appendBytes(m, 7, a)
		}
		b = appendBytes(b, 4, m)
	}
	return b
}

// Append appends the message.
func (ft *Footer) Append(b []byte) []byte {
	b = appendUint(appendUint(b, 1, uint64(len(Magic))), 2, ft.ContentLength)
	for _, s := range ft.Stripes {
		b = appendUints(b, 3, s.Offset, s.IndexLength, s.DataLength, s.FooterLength, s.Rows)
	}
	b = AppendTypes(b, ft.Types)
	for _, item := range ft.UserMetadata {
		b = appendBytes(b, 5, item)
	}
	b = appendUint(b, 6, ft.Rows)
	for _, s := range ft.Stats {
		b = appendBytes(b, 7, s)
	}
	b = appendUint(b, 8, ft.Stride)
	if ft.Writer != 0 {
		b = appendUint(b, 9, ft.Writer)
	}
	if ft.Calendar != 0 {
		b = appendUint(b, 11, ft.Calendar)
	}
	if ft.Software != "" {
		b = appendString(b, 12, ft.Software)
	}
	return b
}

// ParseFooter reads the message. The result points into b.
func ParseFooter(b []byte) (ft Footer, err error) {
	var p parser
	for f := range p.fields(b) {
		switch f.number {
		case 2:
			ft.ContentLength = f.value
		case 3:
			var s Stripe
			p.uints(f.bytes, &s.Offset, &s.IndexLength, &s.DataLength, &s.FooterLength, &s.Rows)
			ft.Stripes = add(&p, ft.Stripes, s)
		case 4:
			ft.Types = add(&p, ft.Types, p.parseType(f.bytes))
		case 5:
			ft.UserMetadata = add(&p, ft.UserMetadata, f.bytes)
		case 6:
			ft.Rows = f.value
		case 7:
			ft.Stats = add(&p, ft.Stats, f.bytes)
		case 8:
			ft.Stride = f.value
		case 9:
			ft.Writer = f.value
		case 10:
			ft.Encrypted = true
		case 11:
			ft.Calendar = f.value
		case 12:
			ft.Software = string(f.bytes)
		}
	}
	return ft, p.err
}

func (p *parser) parseType(b []byte) (t Type) {
	for f := range p.fields(b) {
		switch f.number {
		case 1:
			t.Kind = TypeKind(f.value)
		case 2:
			t.Children = p.numbers(t.Children, f)
		case 3:
			t.Names = add(p, t.Names, string(f.bytes))
		case 4:
			t.Length = f.value
		case 5:
			t.Precision = f.value
		case 6:
			t.Scale = f.value
		case 7:
			t.Attributes = add(p, t.Attributes, f.bytes)
		}
	}
	return t
}

// AppendStripeStats appends one stripe's entry to the metadata section, which
// is only a list of them.
func AppendStripeStats(b []byte, columns []Stats) []byte {
	var stripe, column []byte
	for i := range columns {
		column = columns[i].Append(column[:0])
		stripe = appendBytes(stripe, 1, column)
	}
	return appendBytes(b, 1, stripe)
}

// CountStripeStats returns the number of entries in a metadata section.
func CountStripeStats(b []byte) (n int, err error) {
	var p parser
	for f := range p.fields(b) {
		if f.number == 1 {
			n++
		}
	}
	return n, p.err
}
