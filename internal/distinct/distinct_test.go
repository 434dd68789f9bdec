package distinct

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// counted is a Memory whose buffers are dirty and of awkward sizes.
type counted struct{ held int }

func (c *counted) Grow(b []byte, n int) []byte {
	size := (2*len(b) + n + 63) &^ 63
	c.held += size - cap(b)
	return append(slices.Repeat([]byte{0xff}, size)[:0:size], b...)
}

func (c *counted) Free(b []byte) { c.held -= cap(b) }

func TestNumbersValuesInOrderOfAppearance(t *testing.T) {
	for _, c := range []struct {
		longest  int
		prefixed bool
	}{{3, false}, {16, true}, {40, false}} {
		r, mem, set := rand.New(rand.NewPCG(1, 2)), &counted{}, Set{Prefixed: c.prefixed}
		want, all := map[string]uint32{}, []byte{}
		for range 300 {
			var src []byte
			values := make([]Span, r.IntN(Block+1))
			for i := range values {
				values[i].From = uint32(len(src))
				for range r.IntN(c.longest + 1) {
					src = append(src, byte(r.IntN(2))) // zeros must not pass for padding
				}
				values[i].To = uint32(len(src))
			}
			out := make([]uint32, len(values))
			set.Index(mem, slices.Clip(src), values, out)
			for i, v := range values {
				value := string(src[v.From:v.To])
				if _, known := want[value]; !known {
					want[value] = uint32(len(want))
					if c.prefixed {
						all = append(all, byte(len(value)), 0, 0, 0)
					}
					all = append(all, value...)
				}
				if out[i] != want[value] || string(set.At(int(out[i]))) != value {
					t.Fatalf("%+v: %q is number %d, want %d", c, value, out[i], want[value])
				}
			}
		}
		if set.Len() != len(want) || !slices.Equal(set.Values, all) {
			t.Errorf("%+v: the set has %d values in %d bytes, want %d in %d", c, set.Len(), len(set.Values), len(want), len(all))
		}
		if set.Free(mem); mem.held != 0 {
			t.Errorf("%+v: %d bytes were not freed", c, mem.held)
		}
	}
}
