// Package meta reads and writes the protobuf messages that describe an ORC file.
package meta

import (
	"errors"
	"fmt"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxRepeated limits every repeated field, since an element takes two bytes in
// a file and many more in memory.
const maxRepeated = 1 << 20

var errTooMany = fmt.Errorf("it lists more than %d stripes, streams or columns", maxRepeated)

// field is one field of a message: a number of any width, or bytes.
type field struct {
	number protowire.Number
	value  uint64
	bytes  []byte
	sized  bool
}

// parser keeps the first error, after which it yields no more fields.
type parser struct{ err error }

func (p *parser) fields(b []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(b) > 0 && p.err == nil {
			f, n := p.next(b)
			if p.err != nil || !yield(f) {
				return
			}
			b = b[n:]
		}
	}
}

var errMalformed = errors.New("it is not valid protobuf")

func (p *parser) next(b []byte) (f field, used int) {
	number, kind, tag := protowire.ConsumeTag(b)
	n := -1
	switch {
	case tag < 0:
	case kind == protowire.VarintType:
		f.value, n = protowire.ConsumeVarint(b[tag:])
	case kind == protowire.Fixed64Type:
		f.value, n = protowire.ConsumeFixed64(b[tag:])
	case kind == protowire.BytesType:
		f.bytes, n = protowire.ConsumeBytes(b[tag:])
	case kind == protowire.Fixed32Type:
		_, n = protowire.ConsumeFixed32(b[tag:])
	}
	if n < 0 {
		p.err = errMalformed
	}
	f.number, f.sized = number, kind == protowire.BytesType
	return f, tag + n
}

// numbers adds the values of a repeated field, packed or not.
func (p *parser) numbers(dst []uint64, f field) []uint64 {
	if !f.sized {
		return add(p, dst, f.value)
	}
	for b := f.bytes; len(b) > 0 && p.err == nil; {
		v, n := protowire.ConsumeVarint(b)
		if n < 0 {
			p.err = errMalformed
			break
		}
		dst, b = add(p, dst, v), b[n:]
	}
	return dst
}

// uints reads fields 1, 2 and so on of a message into dst.
func (p *parser) uints(b []byte, dst ...*uint64) {
	for f := range p.fields(b) {
		if int(f.number) <= len(dst) {
			*dst[f.number-1] = f.value
		}
	}
}

func add[T any](p *parser, list []T, v T) []T {
	if len(list) == maxRepeated {
		p.err = errTooMany
		return list
	}
	return append(list, v)
}

func appendUint(b []byte, number protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.VarintType), v)
}

func appendInt(b []byte, number protowire.Number, v int64) []byte {
	return appendUint(b, number, protowire.EncodeZigZag(v))
}

func appendBytes(b []byte, number protowire.Number, v []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), v)
}

func appendString(b []byte, number protowire.Number, v string) []byte {
	return protowire.AppendString(protowire.AppendTag(b, number, protowire.BytesType), v)
}

func appendPacked(b []byte, number protowire.Number, values ...uint64) []byte {
	if len(values) == 0 {
		return b
	}
	packed := make([]byte, 0, 64)
	for _, v := range values {
		packed = protowire.AppendVarint(packed, v)
	}
	return appendBytes(b, number, packed)
}

// appendUints appends a message whose fields 1, 2 and so on are values.
func appendUints(b []byte, number protowire.Number, values ...uint64) []byte {
	message := make([]byte, 0, 64)
	for i, v := range values {
		message = appendUint(message, protowire.Number(i+1), v)
	}
	return appendBytes(b, number, message)
}
