// Package structs maps Go structs to columns and back. The mapping is
// described in docs/transforms.md.
//
// An [Encoder] or [Decoder] inspects its type once and then works through
// field offsets, without reflection for scalars and with no value boxed.
package structs

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/hivepipe/hivepipe/catalog"
)

// class is how a Go type is mapped.
type class uint8

const (
	unsupported class = iota
	boolean
	signed
	unsigned
	float
	text
	binary
	instant   // time.Time
	wallClock // catalog.DateTime
	marshaler // has MarshalText or UnmarshalText
	pointer
	nullable // sql.Null and its kin: a value, then Valid
	list
	mapping
	record
)

func classOf(t reflect.Type) class {
	kind, methods := t.Kind(), reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[time.Time]():
		return instant
	case t == reflect.TypeFor[catalog.DateTime]():
		return wallClock
	case t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null"):
		return nullable
	case methods.Implements(reflect.TypeFor[encoding.TextMarshaler]()),
		methods.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return marshaler
	case kind >= reflect.Int && kind <= reflect.Int64:
		return signed
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return unsigned
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return binary
	}
	return otherClasses[kind]
}

var otherClasses = map[reflect.Kind]class{
	reflect.Bool: boolean, reflect.Float32: float, reflect.Float64: float, reflect.String: text,
	reflect.Pointer: pointer, reflect.Slice: list, reflect.Array: list, reflect.Map: mapping, reflect.Struct: record,
}

// field is a field of a struct, or of one embedded in it.
type field struct {
	name     string // from the tag, or else in snake case
	goName   string
	typ      reflect.Type
	offset   uintptr
	nullZero bool
	stated   *catalog.Type // by the tag
}

func fieldsOf(t reflect.Type) (fields []field, err error) {
	for sf := range t.Fields() {
		tag := sf.Tag.Get("hive")
		name, options, _ := strings.Cut(tag, ",")
		switch embedded := sf.Anonymous && name == ""; {
		case tag == "-":
		case embedded && sf.Type.Kind() == reflect.Pointer:
			return nil, fmt.Errorf("field %s of %s is an embedded pointer; embed the struct, or give it a name in a tag", sf.Name, t)
		case embedded && classOf(sf.Type) == record:
			inner, err := fieldsOf(sf.Type)
			if err != nil {
				return nil, err
			}
			for _, f := range inner {
				f.offset += sf.Offset
				fields = append(fields, f)
			}
		case sf.IsExported():
			f := field{name: cmp.Or(strings.TrimSpace(name), snakeCase(sf.Name)), goName: sf.Name, typ: sf.Type, offset: sf.Offset}
			if err := f.readOptions(options); err != nil {
				return nil, fmt.Errorf("tag of field %s of %s: %w", sf.Name, t, err)
			}
			fields = append(fields, f)
		}
	}
	for i, f := range fields {
		if slices.ContainsFunc(fields[:i], func(other field) bool { return strings.EqualFold(other.name, f.name) }) {
			return nil, fmt.Errorf("two fields of %s are named %s", t, f.name)
		}
	}
	return fields, nil
}

func (f *field) readOptions(options string) error {
	options, f.nullZero = strings.CutPrefix(strings.TrimSpace(options), "nullzero")
	if options = strings.Trim(options, ", "); options == "" {
		return nil
	}
	t, err := catalog.ParseType(options)
	f.stated = &t
	return err
}

// snakeCase turns UserID into user_id, and HTTPStatus into http_status.
func snakeCase(name string) string {
	var out []rune
	runes := []rune(name)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && runes[i-1] != '_' {
			plural := string(runes[i+1:]) == "s" // UserIDs
			if !unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]) && !plural {
				out = append(out, '_')
			}
		}
		out = append(out, unicode.ToLower(r))
	}
	return string(out)
}

// Match returns the index of the column of that name, in any case. Failing
// that it is the only one that differs just in underscores, or -1.
func Match(schema catalog.Schema, name string) int {
	if i := schema.Index(name); i >= 0 {
		return i
	}
	alike := func(c catalog.Column) bool {
		return strings.EqualFold(strings.ReplaceAll(c.Name, "_", ""), strings.ReplaceAll(name, "_", ""))
	}
	i := slices.IndexFunc(schema, alike)
	if slices.ContainsFunc(schema[i+1:], alike) {
		return -1
	}
	return i
}

func checkRow(t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if classOf(t) != record {
		return fmt.Errorf("a row must be a struct or a pointer to one, not %s", t)
	}
	return nil
}

// scalarType returns the Hive type that suits a Go scalar.
func scalarType(t reflect.Type) catalog.Type {
	switch class := classOf(t); {
	case class == boolean:
		return catalog.Boolean.Type()
	case class == signed || class == unsigned:
		bits := t.Bits()
		if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
			bits = 64
		} else if class == unsigned {
			bits *= 2
		}
		return cmp.Or(map[int]catalog.Kind{8: catalog.TinyInt, 16: catalog.SmallInt, 32: catalog.Int}[bits], catalog.BigInt).Type()
	case class == float && t.Bits() == 32:
		return catalog.Float.Type()
	case class == float:
		return catalog.Double.Type()
	case class == binary:
		return catalog.Binary.Type()
	case class == instant || class == wallClock:
		return catalog.Timestamp.Type()
	}
	return catalog.String.Type()
}

// hiveType returns the Hive type of t. The hint is the type that it is bound
// for, if that is known, and decides names and whether a time is a date.
func hiveType(t reflect.Type, hint catalog.Type, outer []reflect.Type) (catalog.Type, error) {
	if slices.Contains(outer, t) || len(outer) > catalog.MaxNesting {
		return catalog.Type{}, fmt.Errorf("%s holds itself, or is nested more than %d deep", t, catalog.MaxNesting)
	}
	outer = append(outer, t)
	child := func(t reflect.Type, k int) (catalog.Type, error) {
		if k < 0 || k >= len(hint.Fields) {
			return hiveType(t, catalog.Type{}, outer)
		}
		return hiveType(t, hint.Fields[k].Type, outer)
	}
	switch class := classOf(t); {
	case class == unsupported:
		return catalog.Type{}, fmt.Errorf("no Hive type holds a Go %s", t)
	case class == pointer:
		return hiveType(t.Elem(), hint, outer)
	case class == nullable:
		return hiveType(t.Field(0).Type, hint, outer)
	case class == list:
		element, err := child(t.Elem(), 0)
		return catalog.ArrayOf(element), err
	case class == mapping:
		key, keyErr := child(t.Key(), 0)
		value, valueErr := child(t.Elem(), 1)
		return catalog.MapOf(key, value), cmp.Or(keyErr, valueErr)
	case class == instant && hint.Kind == catalog.Date:
		return hint, nil
	case class != record:
		return scalarType(t), nil
	}
	fields, err := fieldsOf(t)
	if err == nil && len(fields) == 0 {
		err = fmt.Errorf("%s has no exported fields", t)
	}
	if err != nil {
		return catalog.Type{}, err
	}
	columns := make(catalog.Schema, len(fields))
	for i, f := range fields {
		k := Match(hint.Fields, f.name)
		if columns[i].Name = f.name; k >= 0 && !slices.ContainsFunc(fields, func(f field) bool { return f.name == hint.Fields[k].Name }) {
			columns[i].Name = hint.Fields[k].Name
		}
		if columns[i].Type, err = child(f.typ, k); err != nil {
			return catalog.Type{}, fmt.Errorf("field %s: %w", f.goName, err)
		}
		if f.stated != nil {
			columns[i].Type = *f.stated
		}
	}
	return catalog.StructOf(columns...), nil
}
