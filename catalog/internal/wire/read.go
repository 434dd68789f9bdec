package wire

import (
	"fmt"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// maxDepth is far above the metastore's own nesting.
const maxDepth = 32

// Read reads a struct. Memory grows with the bytes that arrive, never with the
// sizes that they announce.
func Read(p thrift.TProtocol) (Struct, error) {
	r := reader{p: p}
	s := r.fields(0)
	return s, r.err
}

// reader keeps its first error, after which it reads nothing more.
type reader struct {
	p   thrift.TProtocol
	err error
}

func (r *reader) check(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) keep(v any, err error) any {
	r.check(err)
	return v
}

func (r *reader) value(t thrift.TType, depth int) any {
	if depth > maxDepth {
		r.check(fmt.Errorf("values are nested more than %d deep", maxDepth))
	}
	if r.err != nil {
		return nil
	}
	switch t {
	case thrift.BOOL:
		return r.keep(r.p.ReadBool(background))
	case thrift.BYTE:
		return r.keep(r.p.ReadByte(background))
	case thrift.I16:
		return r.keep(r.p.ReadI16(background))
	case thrift.I32:
		return r.keep(r.p.ReadI32(background))
	case thrift.I64:
		return r.keep(r.p.ReadI64(background))
	case thrift.DOUBLE:
		return r.keep(r.p.ReadDouble(background))
	case thrift.STRING:
		return r.keep(r.p.ReadString(background))
	case thrift.UUID:
		return r.keep(r.p.ReadUUID(background))
	case thrift.STRUCT:
		return r.fields(depth + 1)
	case thrift.LIST:
		return r.list(depth + 1)
	case thrift.SET:
		of, n, err := r.p.ReadSetBegin(background)
		r.check(err)
		defer func() { r.check(r.p.ReadSetEnd(background)) }()
		return Container{t, []thrift.TType{of}, items[any](r, n, depth+1, of)}
	case thrift.MAP:
		return r.entries(depth + 1)
	}
	r.check(fmt.Errorf("%d is no Thrift type", t))
	return nil
}

func (r *reader) fields(depth int) Struct {
	s := Struct{}
	r.keep(r.p.ReadStructBegin(background))
	for r.err == nil {
		_, t, id, err := r.p.ReadFieldBegin(background)
		if r.check(err); t == thrift.STOP {
			r.check(r.p.ReadStructEnd(background))
			break
		}
		s[id] = r.value(t, depth)
		r.check(r.p.ReadFieldEnd(background))
	}
	return s
}

func (r *reader) list(depth int) any {
	of, n, err := r.p.ReadListBegin(background)
	r.check(err)
	defer func() { r.check(r.p.ReadListEnd(background)) }()
	switch of {
	case thrift.STRING:
		return items[string](r, n, depth, of)
	case thrift.STRUCT:
		return items[Struct](r, n, depth, of)
	}
	return Container{thrift.LIST, []thrift.TType{of}, items[any](r, n, depth, of)}
}

func (r *reader) entries(depth int) any {
	key, value, n, err := r.p.ReadMapBegin(background)
	r.check(err)
	defer func() { r.check(r.p.ReadMapEnd(background)) }()
	if key != thrift.STRING || value != thrift.STRING {
		return Container{thrift.MAP, []thrift.TType{key, value}, items[any](r, n, depth, key, value)}
	}
	m := map[string]string{}
	for entry := range slices.Chunk(items[string](r, n, depth, key, value), 2) {
		m[entry[0]] = entry[1]
	}
	return m
}

// items reads n times a value of each of the types.
func items[T any](r *reader, n, depth int, types ...thrift.TType) (values []T) {
	for ; n > 0 && r.err == nil; n-- {
		for _, t := range types {
			v, _ := r.value(t, depth).(T)
			values = append(values, v)
		}
	}
	return values
}
