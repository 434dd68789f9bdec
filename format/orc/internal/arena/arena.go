// Package arena grows slices in an Arrow allocator's memory and counts them,
// so that their owner knows what it holds and can give all of it back.
package arena

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Arena owns slices of elements that hold no pointers and whose size is a
// power of two. One goroutine uses it at a time.
type Arena struct {
	mem   memory.Allocator
	owned map[unsafe.Pointer][]byte
	size  int64
}

// New returns an empty arena on mem.
func New(mem memory.Allocator) Arena { return Arena{mem: mem} }

// Size returns the bytes that the arena holds.
func (a *Arena) Size() int64 { return a.size }

// Grow returns s with room for n more elements, which are not zeroed. s is nil
// or starts where a result of Grow does, and must not be used again.
func Grow[T any](a *Arena, s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return move(a, s, len(s)+n)
}

func move[T any](a *Arena, s []T, n int) []T {
	const least = 256
	width := int(unsafe.Sizeof(*new(T)))
	size := max(least, 1<<bits.Len(uint(n*width-1)))
	buf := a.mem.Allocate(size)
	if a.owned == nil {
		a.owned = map[unsafe.Pointer][]byte{}
	}
	first := unsafe.Pointer(unsafe.SliceData(buf))
	a.owned[first] = buf
	a.size += int64(size)
	grown := append(unsafe.Slice((*T)(first), size/width)[:0], s...)
	Free(a, &s)
	return grown
}

// Append is the built-in append for a slice that [Grow] takes.
func Append[T any](a *Arena, s []T, values ...T) []T {
	return append(Grow(a, s, len(values)), values...)
}

// Free gives back a slice that [Grow] takes, and sets it to nil.
func Free[T any](a *Arena, s *[]T) {
	first := unsafe.Pointer(unsafe.SliceData(*s))
	if buf, ok := a.owned[first]; ok {
		delete(a.owned, first)
		a.size -= int64(len(buf))
		a.mem.Free(buf)
	}
	*s = nil
}

// Grow is the function of that name, for bytes. With Free it makes an arena a distinct.Memory.
func (a *Arena) Grow(b []byte, n int) []byte { return Grow(a, b, n) }

// Free is the function of that name, for bytes.
func (a *Arena) Free(b []byte) { Free(a, &b) }

// Release gives back every slice. The arena can be used again.
func (a *Arena) Release() {
	for _, buf := range a.owned {
		a.mem.Free(buf)
	}
	a.owned, a.size = nil, 0
}
