package codec

import (
	"bytes"
	"testing"

	"github.com/andybalholm/brotli"
)

func TestExpandFillsItsBufferAndNoMore(t *testing.T) {
	want := bytes.Repeat([]byte("a"), 34)
	var compressed bytes.Buffer
	w := brotli.NewWriter(&compressed)
	if _, err := w.Write(want); err != nil || w.Close() != nil {
		t.Fatal("brotli failed")
	}
	chunks := map[Kind][]byte{
		Brotli: compressed.Bytes(),
		LZO:    []byte("\x12a\x3f\x00\x00\x11\x00\x00"), // a literal, a match of 33, the end
	}
	for _, k := range []Kind{Zlib, Snappy, LZ4, Zstd} {
		chunks[k] = k.compress(nil, want)
	}
	for k, chunk := range chunks {
		dst := make([]byte, len(want))
		if n, err := k.Expand(dst, chunk); err != nil || !bytes.Equal(dst[:n], want) {
			t.Errorf("codec %d gave %q, %v", k, dst[:n], err)
		}
		if _, err := k.Expand(dst[:len(want)-1], chunk); err == nil {
			t.Errorf("codec %d passed the chunk size", k)
		}
		if n, err := k.Expand(dst, chunk[:len(chunk)/2]); err == nil && n == len(want) {
			t.Errorf("codec %d read half a chunk as a whole one", k)
		}
	}
}

func TestChunkThatDoesNotShrinkIsStoredAsItIs(t *testing.T) {
	const src = "0123456789abcdefghijklmnopqrstuvwxyz"
	if got := Snappy.AppendChunk(nil, []byte(src)); string(got) != "\x49\x00\x00"+src {
		t.Errorf("got %q", got)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add(uint8(LZO), []byte("\x12a\x3f\x00\x00\x11\x00\x00"))
	for _, k := range []Kind{Zlib, Snappy, LZ4, Zstd} {
		f.Add(uint8(k), k.compress(nil, bytes.Repeat([]byte("abc"), 40)))
	}
	f.Fuzz(func(t *testing.T, kind uint8, chunk []byte) {
		dst := make([]byte, 200)
		if n, err := Kind(kind%7).Expand(dst, chunk); err == nil && (n < 0 || n > len(dst)) {
			t.Fatalf("expanded to %d bytes", n)
		}
	})
}
