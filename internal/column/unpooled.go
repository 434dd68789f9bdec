package column

// Unpooled is an allocator that leaves its buffers to the collector. Arrow's own
// adds 64 bytes for alignment, which takes a power of two up to a size a quarter larger.
type Unpooled struct{}

// Allocate implements memory.Allocator.
func (Unpooled) Allocate(size int) []byte { return make([]byte, size) }

// Reallocate implements memory.Allocator.
func (u Unpooled) Reallocate(size int, b []byte) []byte { return regrow(u, size, b) }

// Free implements memory.Allocator.
func (Unpooled) Free([]byte) {}
