package decode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/format/orc/internal/codec"
	"github.com/hivepipe/hivepipe/format/orc/internal/rle"
)

// The most and least that one stream reads from the file at a time.
const (
	maxWindow = 1 << 20
	minWindow = 32 << 10
)

// source is what the streams of one stripe share.
type source struct {
	*File
	mem    arena.Arena
	window int
	chunk  []byte // room to expand a chunk whose size is not known
}

var errShort = errors.New("a stream ends before its values do")

// stream gives the bytes of a range of the file, expanded. Its zero range is
// a stream that is missing, and so empty.
type stream struct {
	*source
	offset, left uint64 // of what has not been read from the file
	stored       []byte // read but not expanded; in storedBuf unless it was read for us
	data         []byte // expanded but not consumed
	storedBuf    []byte
	dataBuf      []byte
}

// peek returns the next bytes, which are at least n unless the stream ends first.
// They are valid until the next peek.
func (s *stream) peek(n int) ([]byte, error) {
	if s.Codec() == codec.None {
		err := s.load(n)
		return s.stored, err
	}
	for len(s.data) < n && (len(s.stored) > 0 || s.left > 0) {
		if err := s.expand(); err != nil {
			return nil, err
		}
	}
	return s.data, nil
}

func (s *stream) discard(n int) {
	if s.Codec() == codec.None {
		s.stored = s.stored[n:]
	} else {
		s.data = s.data[n:]
	}
}

// next consumes between 1 and n bytes.
func (s *stream) next(n int) ([]byte, error) {
	b, err := s.peek(1)
	if err != nil || len(b) == 0 {
		return nil, cmp.Or(err, errShort)
	}
	b = b[:min(n, len(b))]
	s.discard(len(b))
	return b, nil
}

// load reads until stored has n bytes, or all that there are.
func (s *stream) load(n int) error {
	if len(s.stored) >= n || s.left == 0 {
		return nil
	}
	more, have := int(min(s.left, uint64(max(n, s.window)-len(s.stored)))), len(s.stored)
	s.storedBuf = arena.Grow(&s.mem, append(s.storedBuf[:0], s.stored...), more)
	s.stored = s.storedBuf[:have+more]
	err := s.readAt(s.stored[have:], s.offset)
	s.offset, s.left = s.offset+uint64(more), s.left-uint64(more)
	return err
}

// expand adds a chunk to data.
func (s *stream) expand() error {
	if err := s.load(codec.HeaderSize); err != nil || len(s.stored) < codec.HeaderSize {
		return cmp.Or(err, errShort)
	}
	length, original := codec.Header(s.stored)
	end := codec.HeaderSize + length
	if err := s.load(end); err != nil || len(s.stored) < end {
		return cmp.Or(err, errShort)
	}
	chunk, size := s.stored[codec.HeaderSize:end], int(s.ChunkSize)
	s.stored = s.stored[end:]
	s.dataBuf = append(s.dataBuf[:0], s.data...)
	var n int
	var err error
	switch have := len(s.dataBuf); {
	case original:
		s.dataBuf = arena.Append(&s.mem, s.dataBuf, chunk...)
	case cap(s.dataBuf)-have >= size:
		n, err = s.Codec().Expand(s.dataBuf[have:have+size], chunk)
		s.dataBuf = s.dataBuf[:have+n]
	default: // a short stream should not cost a whole chunk
		s.chunk = arena.Grow(&s.mem, s.chunk, size)
		n, err = s.Codec().Expand(s.chunk[:size], chunk)
		s.dataBuf = arena.Append(&s.mem, s.dataBuf, s.chunk[:n]...)
	}
	if s.data = s.dataBuf; err != nil {
		return fmt.Errorf("a compressed chunk is damaged: %w", err)
	}
	return nil
}

// step is the most values that are decoded at a time.
const step = 1024

// runs gives the values of a run-length encoded stream.
type runs[T byte | int64] struct {
	*stream
	decode func(dst []T, src []byte) (count, used int, err error)
	buf    []T
	at     int // in buf of the next value
}

// take consumes n values, at most a step. They are valid, and the caller's to
// change, until the next call.
func (r *runs[T]) take(n int) ([]T, error) {
	if len(r.buf)-r.at < n {
		r.buf, r.at = append(r.buf[:0], r.buf[r.at:]...), 0
		r.buf = arena.Grow(&r.mem, r.buf, n+rle.MaxRun-len(r.buf))
	}
	for len(r.buf)-r.at < n {
		src, err := r.peek(rle.MaxRunBytes)
		if err != nil || len(src) == 0 {
			return nil, cmp.Or(err, errShort)
		}
		count, used, err := r.decode(r.buf[len(r.buf):cap(r.buf)], src)
		if err != nil {
			return nil, err
		}
		r.buf = r.buf[:len(r.buf)+count]
		r.discard(used)
	}
	r.at += n
	return r.buf[r.at-n : r.at], nil
}

// bitRuns gives booleans as bytes that are 0 or 1.
type bitRuns struct {
	bytes *runs[byte]
	buf   []byte
	at    int
}

// take is like that of [runs].
func (r *bitRuns) take(n int) ([]byte, error) {
	if have := len(r.buf) - r.at; have < n {
		packed, err := r.bytes.take((n - have + 7) / 8)
		if err != nil {
			return nil, err
		}
		r.buf, r.at = arena.Grow(&r.bytes.mem, append(r.buf[:0], r.buf[r.at:]...), 8*len(packed)), 0
		for _, b := range packed { // the product has a copy of b every nine bits
			r.buf = binary.LittleEndian.AppendUint64(r.buf, uint64(b)*0x8040201008040201>>7&0x0101010101010101)
		}
	}
	r.at += n
	return r.buf[r.at-n : r.at], nil
}
