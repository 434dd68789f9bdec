package meta

import (
	"math"
	"math/big"
	"regexp"
	"strings"
)

// Merge widens s to cover the values of o too. What either does not know of
// its values, the result does not know.
func (s *Stats) Merge(o *Stats) {
	hasNull := s.HasNull || o.HasNull
	switch {
	case s.Count == 0:
		*s = *o
	case o.Count == 0:
	case s.Part != o.Part:
		*s = Stats{Count: s.Count + o.Count}
	default:
		s.Count += o.Count
		s.Bounded, s.Summed, s.Local = s.Bounded && o.Bounded, s.Summed && o.Summed, s.Local && o.Local
		s.mergePart(o)
	}
	s.HasNull = hasNull
}

func (s *Stats) mergePart(o *Stats) {
	s.Min, s.Max = min(s.Min, o.Min), max(s.Max, o.Max)
	s.LocalMin, s.LocalMax = min(s.LocalMin, o.LocalMin), max(s.LocalMax, o.LocalMax)
	sum := s.Sum + o.Sum
	if (sum > s.Sum) != (o.Sum > 0) {
		s.Summed = false
	}
	s.Sum = sum

	switch s.Part {
	case DoublePart: // NaN is the greatest value, as Java orders them
		if o.MinFloat < s.MinFloat || math.IsNaN(s.MinFloat) || o.MinFloat == 0 && s.MinFloat == 0 && math.Signbit(o.MinFloat) {
			s.MinFloat = o.MinFloat
		}
		s.MaxFloat, s.SumFloat = max(s.MaxFloat, o.MaxFloat), s.SumFloat+o.SumFloat
	case StringPart:
		s.MinText, s.MaxText = min(s.MinText, o.MinText), Upper(s.MaxText, o.MaxText)
	case DecimalPart:
		s.mergeDecimal(o)
	}
}

func (s *Stats) mergeDecimal(o *Stats) {
	lo, otherLo, loOK := decimals(s.MinText, o.MinText)
	hi, otherHi, hiOK := decimals(s.MaxText, o.MaxText)
	if s.Bounded = s.Bounded && loOK && hiOK; s.Bounded {
		if otherLo.Cmp(lo) < 0 {
			s.MinText = o.MinText
		}
		if otherHi.Cmp(hi) > 0 {
			s.MaxText = o.MaxText
		}
	}
	sum, other, ok := decimals(s.SumText, o.SumText)
	if s.Summed = s.Summed && ok; s.Summed {
		_, a, _ := strings.Cut(s.SumText, ".")
		_, b, _ := strings.Cut(o.SumText, ".")
		s.SumText = sum.Add(sum, other).FloatString(max(len(a), len(b)))
		s.Summed = len(strings.TrimLeft(strings.Replace(s.SumText, ".", "", 1), "-0")) <= 38
	}
}

var plainDecimal = regexp.MustCompile(`^-?\d{1,40}(\.\d{1,40})?$`)

func decimals(a, b string) (x, y *big.Rat, ok bool) {
	if !plainDecimal.MatchString(a) || !plainDecimal.MatchString(b) {
		return nil, nil, false
	}
	x, _ = new(big.Rat).SetString(a)
	y, _ = new(big.Rat).SetString(b)
	return x, y, true
}
