package kafka

import (
	"bytes"
	"encoding/binary"
	"iter"
	"time"

	"github.com/hivepipe/hivepipe/source"
)

// message is a record in place: it points into a buffer that will be reused.
type message struct {
	offset     int64
	millis     int64 // noTime if it has none
	appendTime bool  // the broker stamped it, not the producer
	epoch      int32 // negative if unknown
	key, value []byte
	headers    []byte // as they are stored, after their count
}

const noTime = -1

// varint reads the zigzag number at b[i:], and returns the index after it.
// On failure that index is past the end of b, and so is every later one.
func varint(b []byte, i int) (int64, int) {
	var u uint64
	for shift := uint(0); uint(i) < uint(len(b)) && shift < 64; shift += 7 {
		c := b[i]
		i++
		u |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return int64(u>>1) ^ -int64(u&1), i
		}
	}
	return 0, len(b) + 1
}

// span returns the n bytes at b[i:], or nil if n is negative, and fails as varint does.
func span(b []byte, i int, n int64) ([]byte, int) {
	if n < 0 {
		return nil, i
	}
	if n > int64(len(b)-i) {
		return nil, len(b) + 1
	}
	return b[i : i+int(n)], i + int(n)
}

// parse reads the key, value and headers of the record that records begins with.
func (m *message) parse(records []byte) (timeDelta, offsetDelta int64, rest []byte, ok bool) {
	n, i := varint(records, 0)
	b, end := span(records, i, n)
	timeDelta, i = varint(b, 1) // after the attributes, of which there are none
	offsetDelta, i = varint(b, i)
	n, i = varint(b, i)
	m.key, i = span(b, i, n)
	n, i = varint(b, i)
	m.value, i = span(b, i, n)
	if _, i = varint(b, i); i > len(b) {
		return 0, 0, nil, false
	}
	m.headers = b[i:]
	return timeDelta, offsetDelta, records[end:], true
}

// allHeaders yields the keys and values of the headers.
func (m *message) allHeaders() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for b, i := m.headers, 0; i < len(b); {
			var key, value []byte
			var n int64
			n, i = varint(b, i)
			key, i = span(b, i, n)
			n, i = varint(b, i)
			if value, i = span(b, i, n); i > len(b) || !yield(key, value) {
				return
			}
		}
	}
}

// record returns a copy that owns its bytes.
func (m *message) record() source.Record {
	r := source.Record{Offset: m.offset, Key: bytes.Clone(m.key), Value: bytes.Clone(m.value)}
	if m.millis != noTime {
		r.Time = time.UnixMilli(m.millis).UTC()
	}
	if r.Time.Year() < 0 || r.Time.Year() > 9999 {
		r.Time = time.Time{} // a record must be fit to store as JSON
	}
	for key, value := range m.allHeaders() {
		r.Headers = append(r.Headers, source.Header{Key: string(key), Value: bytes.Clone(value)})
	}
	return r
}

// messageOf reverses [message.record], as far as a record tells.
func messageOf(r source.Record) *message {
	m := &message{offset: r.Offset, millis: noTime, epoch: -1, key: r.Key, value: r.Value}
	if !r.Time.IsZero() {
		m.millis = r.Time.UnixMilli()
	}
	for _, h := range r.Headers {
		m.headers = append(binary.AppendVarint(m.headers, int64(len(h.Key))), h.Key...)
		size := int64(len(h.Value))
		if h.Value == nil {
			size = -1
		}
		m.headers = append(binary.AppendVarint(m.headers, size), h.Value...)
	}
	return m
}
