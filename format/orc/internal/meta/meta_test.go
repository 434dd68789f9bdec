package meta

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func inJava(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}

func TestBoundsHoldAsBytesAndInJava(t *testing.T) {
	pieces := []string{"a", "b", "\x00", "\x7f", "中", "\ud7ff", "\ue000", "（", "😀", "\U0010ffff", strings.Repeat("é", 127)}
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		values := make([]string, 1+r.IntN(4))
		var total Stats
		for i := range values {
			for range r.IntN(5) {
				values[i] += pieces[r.IntN(len(pieces))]
			}
			v := Clip(values[i])
			total.Merge(&Stats{Count: 1, Part: StringPart, Bounded: true, MinText: LowerBound(v), MaxText: UpperBound(v)})
		}
		lo, hi := total.MinText, total.MaxText
		for _, v := range values {
			if v < lo || v > hi || inJava(v, lo) < 0 || inJava(v, hi) > 0 || max(len(lo), len(hi)) > maxBound+8 {
				t.Fatalf("%+q of %+q is not within %+q and %+q", v, values, lo, hi)
			}
		}
	}
}

func TestMerge(t *testing.T) {
	ints := func(count uint64, lo, hi, sum int64, summed bool) Stats {
		return Stats{Count: count, Part: IntegerPart, Bounded: count > 0, Summed: summed, Min: lo, Max: hi, Sum: sum}
	}
	floats := func(count uint64, lo, hi, sum float64) Stats {
		return Stats{Count: count, Part: DoublePart, Bounded: true, Summed: true, MinFloat: lo, MaxFloat: hi, SumFloat: sum}
	}
	decimals := func(count uint64, lo, hi, sum string) Stats {
		return Stats{Count: count, Part: DecimalPart, Bounded: true, Summed: sum != "", MinText: lo, MaxText: hi, SumText: sum}
	}
	nan, nines := math.NaN(), strings.Repeat("9", 38)
	for name, c := range map[string][3]Stats{
		"integers":          {ints(1, 5, 5, 5, true), ints(2, -1, 3, 2, true), ints(3, -1, 5, 7, true)},
		"no values":         {ints(1, 5, 5, 5, true), ints(0, 0, 0, 0, true), ints(1, 5, 5, 5, true)},
		"sum overflows":     {ints(1, 1, 1, math.MaxInt64, true), ints(1, 1, 1, 1, true), ints(2, 1, 1, 0, false)},
		"sum is unknown":    {ints(1, 1, 1, 1, true), ints(1, 1, 1, 0, false), ints(2, 1, 1, 0, false)},
		"part is missing":   {ints(1, 1, 1, 1, true), {Count: 1}, {Count: 2}},
		"NaN":               {floats(1, nan, nan, nan), floats(2, 1, 2, 3), floats(3, 1, nan, nan)},
		"decimals":          {decimals(1, "9", "9", "9"), decimals(2, "-0.25", "10.5", "10.25"), decimals(3, "-0.25", "10.5", "19.25")},
		"decimals overflow": {decimals(1, nines, nines, nines), decimals(1, "1", "1", "1"), decimals(2, "1", nines, "")},
	} {
		for _, pair := range [][2]Stats{{c[0], c[1]}, {c[1], c[0]}} {
			pair[0].Merge(&pair[1])
			got, err := ParseStats(pair[0].Append(nil))
			if diff := cmp.Diff(c[2], got, cmpopts.EquateNaNs()); diff != "" || err != nil {
				t.Errorf("%s: %v %s", name, err, diff)
			}
		}
	}
}
