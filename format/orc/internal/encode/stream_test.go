package encode

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/format/orc/internal/codec"
)

func TestSparingSnappyCostsLittleSpace(t *testing.T) {
	const chunk = 4096
	for _, c := range []struct {
		codec  codec.Kind
		random int // bytes in every 32
		spared bool
	}{{codec.Snappy, 22, true}, {codec.Snappy, 8, false}, {codec.Zlib, 22, false}} {
		data, r := make([]byte, 200*chunk), rand.NewChaCha8([32]byte{})
		for i := 0; i < len(data); i += 32 {
			_, _ = r.Read(data[i : i+c.random])
		}
		e := New(Config{Codec: c.codec, ChunkSize: chunk, Allocator: memory.DefaultAllocator})
		e.begin()
		var s stream
		s.write(e, data)
		got, least := s.close(e).stored, uint64(len(c.codec.AppendStream(nil, data, chunk)))
		if got > least != c.spared || got > least*104/100 {
			t.Errorf("%+v: %d bytes, against %d with every chunk compressed", c, got, least)
		}
	}
}
