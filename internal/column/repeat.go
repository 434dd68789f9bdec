package column

import "github.com/hivepipe/hivepipe/internal/nocopy"

// AppendRepeated appends v n times to a text or binary column.
func (b *Builder) AppendRepeated(v string, n int) {
	b.Reserve(n)
	b.ReserveBytes(len(v) * n)
	data := b.data[b.used:][:len(v)*n]
	for done := copy(data, v); done < len(data); {
		done += copy(data[done:], data[:done])
	}
	ends, end := nocopy.Slice[int32](b.values)[b.n+1:][:n], int32(b.used)
	for i := range ends {
		end += int32(len(v))
		ends[i] = end
	}
	b.n, b.used = b.n+n, b.used+len(data)
}
