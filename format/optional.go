package format

import "github.com/hivepipe/hivepipe/catalog"

// NameMatcher is a [MessageFormat] that may find columns by name and not by position.
type NameMatcher interface {
	// MatchesByName reports whether columns can be added to a schema or left
	// out of it without changing how the others are read.
	MatchesByName() bool
}

// MatchesByName reports whether f is a [NameMatcher] that does so.
func MatchesByName(f MessageFormat) bool {
	matcher, ok := f.(NameMatcher)
	return ok && matcher.MatchesByName()
}

// Declarable is a [MessageFormat] that takes more from a table's declaration
// than a catalog.Schema holds: NOT NULL, or metadata of its own.
type Declarable interface {
	// Declare returns the format for the columns that it is to fill. The key of
	// a metadata column lacks the "value." that it has in SQL.
	Declare(columns []catalog.GenericColumn) (MessageFormat, error)
}

// Framed is a [Decoder] whose messages may start with the id of their schema.
// A producer can send that id in a header instead, which a source then puts
// in front of the message.
type Framed interface {
	// Framed reports whether the decoder needs the id.
	Framed() bool
}

// Parsers has, by the name of a format in SQL, the function that reads the
// options which start with that name.
type Parsers map[string]func(options map[string]string) (MessageFormat, error)

// ParserOf adapts a package's ParseOptions to [Parsers].
func ParserOf[F MessageFormat](parse func(map[string]string) (F, error)) func(map[string]string) (MessageFormat, error) {
	return func(options map[string]string) (MessageFormat, error) { return parse(options) }
}

// MaxRun is the most messages that a [RunDecoder] takes at once.
const MaxRun = 64

// RunDecoder is a [Decoder] that is faster with several ordinary messages at once.
type RunDecoder interface {
	// DecodeRun adds one row for each of msgs, the same as Decode would, and keeps
	// none of them. Unknown fields may be reported in another order. Or else it
	// adds nothing and returns false, and they are to be given to Decode. It does
	// that if any is at fault or unusual.
	DecodeRun(msgs [][]byte) bool
}
