package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/source"
)

// Errors that each stand for one decision of a writer.
var (
	// ErrFenced means that the claim is no longer live: nothing was committed.
	ErrFenced = errors.New("fenced by another writer")
	// ErrUnknown means that the entry may or may not have been appended.
	ErrUnknown = errors.New("outcome unknown")
	// ErrDamaged means that the journal cannot be used until someone mends it.
	ErrDamaged = errors.New("journal cannot be used")
)

// Lease is how long a claim that owns no split lives without being renewed.
// It only decides when staged files are cleaned up: a writer that outlives its
// lease is fenced like any other.
const Lease = 24 * time.Hour

// Takeover describes the splits that a pipeline's claim takes.
type Takeover struct {
	Pipeline string
	// Splits are all that the source has now, and Own the IDs to take.
	Splits    []source.Split
	Own       []string
	IdleAfter time.Duration
}

// Claim makes a claim whose ID is this entry's sequence. It records where
// splits that it sees for the first time start, and retires every claim that
// it takes a split from.
func (s *State) Claim(t Takeover) {
	s.discover(t)
	for _, id := range t.Own {
		if split := s.Split(t.Pipeline, id); split != nil {
			s.Retire(split.Owner)
			split.Owner = s.Seq
		}
	}
	s.Expire(0)
	s.Claims = append(s.Claims, Claim{ID: s.Seq, Pipeline: t.Pipeline, Seen: s.Time})
}

// Expire retires the claims whose [Lease] has run out, but for the caller's
// own, and reports whether there were any.
func (s *State) Expire(own int64) bool {
	claims := slices.Clone(s.Claims)
	for _, c := range claims {
		if c.ID != own && s.Time.Sub(c.Seen) > Lease && !slices.ContainsFunc(s.Splits, func(p Split) bool { return p.Owner == c.ID }) {
			s.Retire(c.ID)
		}
	}
	return len(s.Claims) < len(claims)
}

func (s *State) discover(t Takeover) {
	seen := s.Families[t.Pipeline]
	families := slices.Clone(seen)
	var added []Split
	for _, found := range t.Splits {
		if found.Family != "" && !slices.Contains(families, found.Family) {
			families = append(families, found.Family)
		}
		if known := s.Split(t.Pipeline, found.ID); known != nil {
			known.End, known.IdleAfter = found.End, t.IdleAfter
			continue
		}
		added = append(added, Split{
			Pipeline: t.Pipeline, ID: found.ID, Position: found.Start(seen), End: found.End, Moved: s.Time, IdleAfter: t.IdleAfter,
		})
	}
	s.Splits = append(s.Splits, added...)
	slices.SortFunc(s.Splits, compareSplits)
	if len(families) > len(seen) {
		if s.Families == nil {
			s.Families = map[string][]string{}
		}
		s.Families[t.Pipeline] = families
	}
}

func compareSplits(a, b Split) int {
	return cmp.Or(cmp.Compare(a.Pipeline, b.Pipeline), cmp.Compare(a.ID, b.ID))
}

// Split returns a pipeline's split, or nil.
func (s *State) Split(pipeline, id string) *Split {
	if i, ok := slices.BinarySearchFunc(s.Splits, Split{Pipeline: pipeline, ID: id}, compareSplits); ok {
		return &s.Splits[i]
	}
	return nil
}

// Live returns a claim, or [ErrFenced] if it is not live.
func (s *State) Live(id int64) (*Claim, error) {
	if i := slices.IndexFunc(s.Claims, func(c Claim) bool { return c.ID == id }); i >= 0 {
		return &s.Claims[i], nil
	}
	return nil, fmt.Errorf("claim %d: %w", id, ErrFenced)
}

// Retire ends a claim, if it is live. What it has not committed it never will.
func (s *State) Retire(id int64) {
	if _, err := s.Live(id); err != nil {
		return
	}
	s.Claims = slices.DeleteFunc(s.Claims, func(c Claim) bool { return c.ID == id })
	for i := range s.Splits {
		if s.Splits[i].Owner == id {
			s.Splits[i].Owner = 0
		}
	}
}

// Forget drops the splits that match, and retires the claims that own them.
func (s *State) Forget(match func(Split) bool) {
	for _, split := range s.Splits {
		if match(split) {
			s.Retire(split.Owner)
		}
	}
	s.Splits = slices.DeleteFunc(s.Splits, match)
}

// Sweepable reports whether a claim's staging directory holds nothing that
// will ever be published. A claim above this entry may be live in a later one.
func (s *State) Sweepable(id int64) bool {
	_, err := s.Live(id)
	return id <= s.Seq && err != nil &&
		!slices.ContainsFunc(s.Unpublished(), func(m Move) bool { return m.Claim == id }) &&
		!slices.ContainsFunc(s.Swaps, func(w Swap) bool { return w.ID == id && w.Phase.HoldsFiles() })
}

// Renew extends the lease of a claim, or returns [ErrFenced].
func (s *State) Renew(id int64) error {
	claim, err := s.Live(id)
	if err == nil {
		claim.Seen = s.Time
	}
	return err
}
