package rle

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

type decoder func(dst []int64, src []byte, signed bool) (int, int, error)

func decodeAll(decode decoder, src []byte, signed bool) (values []int64, err error) {
	for len(src) > 0 {
		var run [MaxRun]int64
		count, used, err := decode(run[:], src[:min(len(src), MaxRunBytes)], signed)
		if err != nil {
			return nil, err
		}
		values, src = append(values, run[:count]...), src[used:]
	}
	return values, nil
}

func TestKnownRuns(t *testing.T) {
	for _, c := range []struct {
		decode decoder
		hex    string
		want   []int64
	}{
		{DecodeV1, "01fd28", []int64{20, 17, 14, 11}},
		{DecodeV1, "fd0a01d804", []int64{5, -1, 300}},
		{DecodeV2, "090257", []int64{-300, -300, -300, -300}},
		{DecodeV2, "460463e0f0", []int64{3, -2, 7, 0, -8}},
		{DecodeV2, "c004c80113", []int64{100, 90, 80, 70, 60}},
		{DecodeV2, "c60464050790", []int64{50, 47, 47, 40, 31}},
		{DecodeV2, "8404062185081ebe80", []int64{-5, -3, 995, -4, 2}},
	} {
		src, _ := hex.DecodeString(c.hex)
		if got, err := decodeAll(c.decode, src, true); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s gave %v, %v; want %v", c.hex, got, err, c.want)
		}
		for n := 1; n < len(src); n++ {
			if _, err := decodeAll(c.decode, src[:n], true); err == nil {
				t.Errorf("%s cut to %d bytes gave no error", c.hex, n)
			}
		}
	}
}

// shaped returns values that rise, fall, repeat or scatter, with rare outliers.
func shaped(r *rand.Rand) []int64 {
	some := func(bits int) int64 { return int64(r.Uint64() >> (64 - bits)) }
	values := make([]int64, r.IntN(1300))
	v, width, shape, rarity := some(1+r.IntN(64))*int64(1-2*r.IntN(2)), 1+r.IntN(64), r.IntN(5), 1+r.IntN(2000)
	for i := range values {
		switch {
		case shape == 0:
			v += some(width)
		case shape == 1:
			v -= some(width)
		case shape == 2:
			v += int64(width)
		case shape == 3 && r.IntN(width) == 0:
			v = some(width)
		}
		if values[i] = v; shape == 4 {
			values[i] += some(width)
		}
		if r.IntN(rarity) == 0 {
			values[i] = []int64{v + some(40), math.MinInt64, math.MaxInt64, v + some(20)}[rarity%4]
		}
	}
	return values
}

func TestIntegersRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var e Encoder
	for round := range 10_000 {
		values, signed := shaped(r), round%2 == 0
		for i := range values {
			if !signed {
				values[i] &= math.MaxInt64
			}
		}
		if got, err := decodeAll(DecodeV2, e.Append(nil, values, signed), signed); err != nil || !slices.Equal(got, values) {
			t.Fatalf("round %d: %v came back as %v, %v", round, values, got, err)
		}
	}
}

func TestEachShapeIsCompact(t *testing.T) {
	for name, c := range map[string]struct {
		value func(i int64) int64
		most  int
	}{
		"constant":     {func(int64) int64 { return 7 }, 4},
		"counter":      {func(i int64) int64 { return 1e12 + i }, 9},
		"rising":       {func(i int64) int64 { return 1e12 + i/3 }, 160},
		"near a base":  {func(i int64) int64 { return 1e12 + i*7%13 }, 270},
		"outliers":     {func(i int64) int64 { return i*7%13 + i%100/99<<40 }, 300},
		"long repeats": {func(i int64) int64 { return i / 64 * 7919 % 1000 }, 40},
	} {
		values := make([]int64, MaxRun)
		for i := range values {
			values[i] = c.value(int64(i))
		}
		if n := len(new(Encoder).Append(nil, values, true)); n > c.most {
			t.Errorf("%s took %d bytes, want at most %d", name, n, c.most)
		}
	}
}

func FuzzBytes(f *testing.F) {
	f.Add([]byte{9, 9, 9, 9, 9, 1, 2})
	f.Add(append(make([]byte, 300), slices.Repeat([]byte{1, 2}, 200)...))
	f.Fuzz(func(t *testing.T, values []byte) {
		var got []byte
		for src := AppendBytes(nil, values); len(src) > 0; {
			var run [MaxRun]byte
			count, used, err := DecodeBytes(run[:], src)
			if err != nil {
				t.Fatal(err)
			}
			got, src = append(got, run[:count]...), src[used:]
		}
		if !slices.Equal(got, values) {
			t.Fatalf("%v came back as %v", values, got)
		}
	})
}

// FuzzIntegers decodes anything, and expects what it got to survive the encoder.
func FuzzIntegers(f *testing.F) {
	f.Add([]byte("\x84\x04\x06\x21\x85\x08\x1e\xbe\x80\xc6\x04\x64\x05\x07\x90"))
	f.Add([]byte("\x01\xfd\x28\xfd\x0a\x01\xd8\x04"))
	f.Fuzz(func(t *testing.T, src []byte) {
		for _, decode := range []decoder{DecodeV1, DecodeV2} {
			values, _ := decodeAll(decode, src, true)
			if got, err := decodeAll(DecodeV2, new(Encoder).Append(nil, values, true), true); err != nil || !slices.Equal(got, values) {
				t.Fatalf("%v came back as %v, %v", values, got, err)
			}
		}
	})
}
