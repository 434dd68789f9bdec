package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hivepipe/hivepipe/source"
)

var noon = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)

// next makes s the following entry, as Log.Update does.
func next(s *State, after time.Duration) *State {
	s.Seq, s.Time, s.Actions = s.Seq+1, s.Time.Add(after), Actions{}
	return s
}

func claim(s *State, own ...string) int64 {
	splits := []source.Split{{ID: "a", End: 10}, {ID: "b", End: 10}}
	next(s, time.Second).Claim(Takeover{Pipeline: "p", Splits: splits, Own: own, IdleAfter: time.Minute})
	return s.Seq
}

func advance(s *State, claim int64, split string, offset int64, watermark time.Time) error {
	return next(s, time.Second).Commit(Commit{Claim: claim, Progress: map[string]source.Progress{
		split: {Position: source.Position{Offset: offset}, Watermark: watermark},
	}})
}

func check[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestOnlyALiveOwnerCommits(t *testing.T) {
	s := &State{Time: noon}
	first := claim(s, "a", "b")
	check(t, advance(s, first, "a", 3, noon), nil)
	second := claim(s, "b")
	check(t, errors.Is(advance(s.Clone(), first, "a", 5, noon), ErrFenced), true)
	check(t, errors.Is(advance(s.Clone(), second, "a", 5, noon), ErrFenced), true)
	check(t, advance(s, second, "b", 4, noon), nil)
	check(t, []int64{s.Split("p", "a").Position.Offset, s.Split("p", "b").Position.Offset}, []int64{3, 4})
}

func TestSplitOfAKnownFamilyStartsAtItsEarliest(t *testing.T) {
	s := &State{Time: noon}
	split := func(id, family string) source.Split {
		return source.Split{ID: id, Family: family, Position: source.Position{Offset: 9}, Earliest: source.Position{Offset: 1}}
	}
	next(s, 0).Claim(Takeover{Pipeline: "p", Splits: []source.Split{split("t/0", "t"), split("t/1", "t")}})
	next(s, 0).Claim(Takeover{Pipeline: "p", Splits: []source.Split{split("t/0", "t"), split("t/2", "t"), split("u/0", "u")}})
	var starts []int64
	for _, split := range s.Splits {
		starts = append(starts, split.Position.Offset)
	}
	check(t, starts, []int64{9, 9, 1, 9})
}

func TestWhatMayBeSwept(t *testing.T) {
	s := &State{Time: noon}
	waiting, ended, swapping, live := claim(s, "a"), claim(s, "a"), claim(s, "a"), claim(s, "a")
	s.Waiting, s.Swaps = []Move{{Claim: waiting}}, []Swap{{ID: swapping, Phase: Away}}
	for id, want := range map[int64]bool{waiting: false, ended: true, swapping: false, live: false, s.Seq + 1: false} {
		check(t, s.Sweepable(id), want)
	}
}

func TestLeaseEndsOnlyClaimsThatOwnNothing(t *testing.T) {
	s := &State{Time: noon}
	owner, abandoned, renewed := claim(s, "a"), claim(s), claim(s)
	check(t, next(s, Lease).Renew(renewed), nil)
	claim(s)
	check(t, []bool{s.Sweepable(owner), s.Sweepable(abandoned), s.Sweepable(renewed)}, []bool{false, true, false})
}

func TestBatchLearnsItsOutcomeOrThatItCannot(t *testing.T) {
	s := &State{Time: noon}
	first, retired, slow := claim(s), claim(s), claim(s)
	s.Retire(retired)
	s.EndBatch(first)
	outcome := func(id int64) []bool {
		done, err := s.Committed(id)
		return []bool{done, errors.Is(err, ErrUnknown)}
	}
	check(t, [][]bool{outcome(first), outcome(retired)}, [][]bool{{true, false}, {false, false}})
	for range rememberedBatches + 1 {
		s.EndBatch(claim(s))
	}
	check(t, [][]bool{outcome(first), outcome(slow)}, [][]bool{{false, true}, {false, false}})
}

func TestMark(t *testing.T) {
	s := &State{Time: noon}
	id := claim(s, "a", "b")
	early, late := noon.Add(-2*time.Hour), noon.Add(-time.Hour)
	check(t, errors.Join(advance(s, id, "a", 10, early), advance(s, id, "b", 10, late)), nil)
	quiet := s.Time.Add(time.Minute)
	for name, c := range map[string]struct {
		at   time.Time
		ends map[string]int64
		want time.Time
	}{
		"caught up but not quiet": {s.Time, map[string]int64{"a": 10, "b": 10}, early},
		"quiet but behind":        {quiet, map[string]int64{"a": 11, "b": 10}, early},
		"quiet but unreachable":   {quiet, map[string]int64{"a": source.UnknownEnd, "b": 10}, early},
		"not surveyed":            {quiet, map[string]int64{"b": 10}, early},
		"the slowest is idle":     {quiet, map[string]int64{"a": 10, "b": 11}, late},
		"all are idle":            {quiet, map[string]int64{"a": 10, "b": 10}, late},
		"a split is new":          {quiet, map[string]int64{"a": 10, "b": 10, "c": 0}, time.Time{}},
	} {
		t.Run(name, func(t *testing.T) { check(t, s.Mark(Survey{Pipeline: "p", Time: c.at, Ends: c.ends}).Time, c.want) })
	}
}

func TestPartitionThatGainedFilesMeanwhileStaysPending(t *testing.T) {
	s := &State{Time: noon}
	next(s, 0).Await([]Pending{{Partition: "x", Wait: ForNothing}, {Partition: "y", Wait: ForNothing}})
	seen := s.Clone().Pending
	next(s, 0).Await([]Pending{{Partition: "y", Wait: ForNothing}})
	check(t, next(s, 0).Settle(seen, seen), true)
	check(t, s.Pending, []Pending{{Partition: "y", Wait: ForNothing, Seq: 2, Since: noon}})
}

func FuzzDecode(f *testing.F) {
	s := &State{ID: "0123456789abcdef", Time: noon}
	claim(s, "a")
	data, err := encode(s)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		// The checksum leaves room for no entry but the one that was written.
		if got, err := decode(data, s.Seq); err == nil {
			check(t, got, s)
		}
	})
}
