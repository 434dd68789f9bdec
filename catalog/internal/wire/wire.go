// Package wire reads and writes Thrift structs without a schema.
//
// The metastore replaces an object whole when it is altered, and each release
// has added fields. Generated code would drop the ones it does not know; a
// [Struct] carries them through.
package wire

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Struct holds a struct's fields by id. A value is a bool, int8, int16, int32,
// int64, float64, string, thrift.Tuuid, Struct, []string, []Struct,
// map[string]string or, for any other list, set or map, a [Container].
type Struct map[int16]any

// Container is a list, set or map.
type Container struct {
	Type thrift.TType
	// Of is the type of the elements, or those of the keys and the values.
	Of []thrift.TType
	// Items holds the elements, or keys and values in turn.
	Items []any
}

// Get returns a field, or zero if it is absent or of another type.
func Get[T any](s Struct, id int16) T {
	v, _ := s[id].(T)
	return v
}

// String returns a string field.
func (s Struct) String(id int16) string { return Get[string](s, id) }

// Struct returns a struct field.
func (s Struct) Struct(id int16) Struct { return Get[Struct](s, id) }

// With returns a copy of s in which fields replace its own. An empty string
// unsets a field, as Java's null does.
func (s Struct) With(fields Struct) Struct {
	merged := make(Struct, len(s)+len(fields))
	maps.Copy(merged, s)
	for id, v := range fields {
		if text, ok := v.(string); ok && text == "" {
			delete(merged, id)
		} else {
			merged[id] = v
		}
	}
	return merged
}

// background goes to the protocol, which would otherwise retry reads that time out.
var background = context.Background()

// Write writes s, with its fields and map keys in order.
func Write(p thrift.TProtocol, s Struct) error {
	w := writer{p: p}
	w.value(s)
	return w.err
}

// writer keeps its first error.
type writer struct {
	p   thrift.TProtocol
	err error
}

func (w *writer) check(err error) {
	if w.err == nil {
		w.err = err
	}
}

func typeOf(v any) thrift.TType {
	switch v := v.(type) {
	case bool:
		return thrift.BOOL
	case int8:
		return thrift.BYTE
	case int16:
		return thrift.I16
	case int32:
		return thrift.I32
	case int64:
		return thrift.I64
	case float64:
		return thrift.DOUBLE
	case string:
		return thrift.STRING
	case thrift.Tuuid:
		return thrift.UUID
	case Struct:
		return thrift.STRUCT
	case []string, []Struct:
		return thrift.LIST
	case map[string]string:
		return thrift.MAP
	case Container:
		return v.Type
	}
	return thrift.VOID
}

func (w *writer) value(v any) {
	switch v := v.(type) {
	case bool:
		w.check(w.p.WriteBool(background, v))
	case int8:
		w.check(w.p.WriteByte(background, v))
	case int16:
		w.check(w.p.WriteI16(background, v))
	case int32:
		w.check(w.p.WriteI32(background, v))
	case int64:
		w.check(w.p.WriteI64(background, v))
	case float64:
		w.check(w.p.WriteDouble(background, v))
	case string:
		w.check(w.p.WriteString(background, v))
	case thrift.Tuuid:
		w.check(w.p.WriteUUID(background, v))
	case Struct:
		w.check(w.p.WriteStructBegin(background, ""))
		for _, id := range slices.Sorted(maps.Keys(v)) {
			w.check(w.p.WriteFieldBegin(background, "", typeOf(v[id]), id))
			w.value(v[id])
			w.check(w.p.WriteFieldEnd(background))
		}
		w.check(w.p.WriteFieldStop(background))
		w.check(w.p.WriteStructEnd(background))
	case []string:
		w.container(listOf(thrift.STRING, v))
	case []Struct:
		w.container(listOf(thrift.STRUCT, v))
	case map[string]string:
		c := Container{Type: thrift.MAP, Of: []thrift.TType{thrift.STRING, thrift.STRING}}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			c.Items = append(c.Items, key, v[key])
		}
		w.container(c)
	case Container:
		w.container(v)
	default:
		w.check(fmt.Errorf("a %T is no Thrift value", v))
	}
}

func listOf[T any](of thrift.TType, elements []T) Container {
	c := Container{Type: thrift.LIST, Of: []thrift.TType{of}, Items: make([]any, len(elements))}
	for i, e := range elements {
		c.Items[i] = e
	}
	return c
}

func (w *writer) container(c Container) {
	end := w.p.WriteListEnd
	switch c.Type {
	case thrift.MAP:
		w.check(w.p.WriteMapBegin(background, c.Of[0], c.Of[1], len(c.Items)/2))
		end = w.p.WriteMapEnd
	case thrift.SET:
		w.check(w.p.WriteSetBegin(background, c.Of[0], len(c.Items)))
		end = w.p.WriteSetEnd
	default:
		w.check(w.p.WriteListBegin(background, c.Of[0], len(c.Items)))
	}
	for _, item := range c.Items {
		w.value(item)
	}
	w.check(end(background))
}
