package encode

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/internal/distinct"
)

func TestDictionaryIsSortedByBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, shared := range []int{0, 5, 8, 21, 300} {
		e, d := &Encoder{mem: arena.New(memory.DefaultAllocator)}, &dictionary{}
		for range 5000 {
			v := bytes.Repeat([]byte{'a'}, shared)
			for range r.IntN(20) {
				v = append(v, []byte{0, 0, 1, 0xff}[r.IntN(4)])
			}
			d.entries.Index(&e.mem, v, []distinct.Span{{To: uint32(len(v))}}, make([]uint32, 1))
		}
		order, ranks := d.sort(e)
		for rank, k := range order {
			v := d.entries.At(int(k.id))
			if int(ranks[k.id]) != rank || rank > 0 && bytes.Compare(d.entries.At(int(order[rank-1].id)), v) >= 0 {
				t.Fatalf("after %d shared bytes, %q is out of place at %d", shared, v[shared:], rank)
			}
		}
	}
}
