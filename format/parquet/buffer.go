package parquet

import (
	"io"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// slack is the room kept past the end of a buffer, so that loops can load and
// store whole words without a case for the last few bytes.
const slack = 32

// arena hands out pooled buffers and counts the bytes that are out.
type arena struct {
	mem  memory.Allocator
	held int64
}

// reserve returns b, moved if need be, with room for n more bytes and slack.
func (a *arena) reserve(b []byte, n int) []byte {
	if len(b)+n+slack <= cap(b) {
		return b
	}
	return a.move(b, len(b)+n+slack)
}

func (a *arena) move(b []byte, size int) []byte {
	moved := append(a.allocate(max(size, 2*cap(b)))[:0], b...)
	a.free(&b)
	return moved
}

// allocate returns at least size bytes, with arbitrary contents.
func (a *arena) allocate(size int) []byte {
	// These are the pool's size classes, so that held is what is really taken.
	step := max(64, 1<<bits.Len(uint(size-1))/8)
	size = max(256, (size+step-1)&-step)
	a.held += int64(size)
	return a.mem.Allocate(size)[:size:size]
}

// extend lengthens *b by n arbitrary bytes and returns them.
func (a *arena) extend(b *[]byte, n int) []byte {
	end := len(*b)
	*b = a.reserve(*b, n)[:end+n]
	return (*b)[end:]
}

func (a *arena) free(b *[]byte) {
	if size := cap(*b); size > 0 {
		a.held -= int64(size)
		a.mem.Free((*b)[:size])
	}
	*b = nil
}

// Grow and Free make an arena a distinct.Memory.
func (a *arena) Grow(b []byte, n int) []byte { return a.move(b, len(b)+n+slack) }
func (a *arena) Free(b []byte)               { a.free(&b) }

// rope is a run of bytes that grows without being moved.
type rope struct {
	pieces [][]byte
	size   int64
}

func (r *rope) write(a *arena, b []byte) {
	const maxPiece = 256 << 10
	r.size += int64(len(b))
	for len(b) > 0 {
		last := len(r.pieces) - 1
		if last < 0 || len(r.pieces[last]) == cap(r.pieces[last]) {
			// A piece is a fraction of the whole, which bounds the room wasted.
			r.pieces = append(r.pieces, a.allocate(int(min(max(r.size/4, int64(len(b)/2), 256), maxPiece)))[:0])
			last++
		}
		n := min(len(b), cap(r.pieces[last])-len(r.pieces[last]))
		r.pieces[last], b = append(r.pieces[last], b[:n]...), b[n:]
	}
}

func (r *rope) writeTo(w io.Writer) error {
	for _, piece := range r.pieces {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (r *rope) free(a *arena) {
	for i := range r.pieces {
		a.free(&r.pieces[i])
	}
	*r = rope{}
}

// resize returns n arbitrary elements, in s if they fit.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/4+slack)
	}
	return s[:n]
}

func fill[T any](s []T, v T) {
	const direct = 32
	for i := range min(len(s), direct) {
		s[i] = v
	}
	for done := direct; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// hand gives *b to an Arrow buffer. It still counts as held.
func (a *arena) hand(b *[]byte) *memory.Buffer {
	*b = a.reserve(*b, 0)
	buffer := memory.NewBufferWithAllocator((*b)[:cap(*b)], a.mem)
	buffer.ResizeNoShrink(len(*b))
	*b = nil
	return buffer
}
