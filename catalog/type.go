package catalog

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is a Hive type without its parameters.
type Kind uint8

// The kinds. Unknown is a type that hivepipe can describe but not read or write.
const (
	Unknown Kind = iota
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String
	Varchar
	Char
	Binary
	Date
	Timestamp
	Array
	Map
	Struct
	Union
)

var kindNames = [...]string{
	"unknown", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "string",
	"varchar", "char", "binary", "date", "timestamp", "array", "map", "struct", "uniontype",
}

// String returns Hive's name for the kind.
func (k Kind) String() string {
	if k > Union {
		k = Unknown
	}
	return kindNames[k]
}

// IsInteger reports whether k is one of the four integer kinds.
func (k Kind) IsInteger() bool { return k >= TinyInt && k <= BigInt }

// IsNumber reports whether k is an integer, floating-point or decimal kind.
func (k Kind) IsNumber() bool { return k >= TinyInt && k <= Decimal }

// IsText reports whether k is String, Varchar or Char.
func (k Kind) IsText() bool { return k >= String && k <= Char }

// IsNested reports whether values of kind k hold other values.
func (k Kind) IsNested() bool { return k >= Array }

// Type is a Hive type.
type Type struct {
	Kind             Kind
	Precision, Scale int // of a Decimal
	Length           int // of a Varchar or Char, in code points
	// Fields holds an Array's element, a Map's key and value, a Struct's
	// fields or a Union's alternatives.
	Fields Schema
	// Text is the metastore's spelling of an Unknown type.
	Text string
}

// Type returns the type of a kind that takes no parameters.
func (k Kind) Type() Type { return Type{Kind: k} }

// DecimalOf returns decimal(precision,scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns array<element>.
func ArrayOf(element Type) Type {
	return Type{Kind: Array, Fields: Schema{{Name: "element", Type: element}}}
}

// MapOf returns map<key,value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: Schema{{Name: "key", Type: key}, {Name: "value", Type: value}}}
}

// StructOf returns struct<fields>.
func StructOf(fields ...Column) Type { return Type{Kind: Struct, Fields: fields} }

// UnionOf returns uniontype<alternatives>.
func UnionOf(alternatives ...Type) Type {
	t := Type{Kind: Union}
	for i, a := range alternatives {
		t.Fields = append(t.Fields, Column{Name: fmt.Sprintf("field%d", i), Type: a})
	}
	return t
}

// Equal reports whether two types are the same, ignoring comments and the
// case of field names.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Length == other.Length && t.Text == other.Text && t.Fields.Equal(other.Fields)
}

var (
	plainName = regexp.MustCompile(`^[\pL\p{Nd}_]+$`)
	// Hive's types have no quotes, so a field's name goes without where it can.
	plainField = regexp.MustCompile(`^[\pL\p{Nd}_$.]+$`)
)

// String returns the type as the metastore spells it.
func (t Type) String() string {
	switch {
	case t.Kind == Unknown && t.Text != "":
		return t.Text
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Varchar || t.Kind == Char:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case !t.Kind.IsNested():
		return t.Kind.String()
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = f.Type.String()
		if t.Kind == Struct {
			parts[i] = quoteUnless(plainField, f.Name) + ":" + parts[i]
		}
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}

func quoteUnless(plain *regexp.Regexp, name string) string {
	if plain.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
