package journal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/hivepipe/hivepipe/source"
)

// rememberedBatches is how many batches may commit before a writer that lost
// its reply can no longer learn the outcome.
const rememberedBatches = 256

// Commit is the work of a claim since its last commit.
type Commit struct {
	Claim int64
	// Files is the number of files that the claim has staged so far.
	Files    int64
	Moves    []Move
	Progress map[string]source.Progress
	// Pending holds the partitions that gain files.
	Pending []Pending
	// Compact marks those partitions for compaction.
	Compact bool
}

// Commit records files and the positions after their rows in one step, or
// returns [ErrFenced].
func (s *State) Commit(c Commit) error {
	claim, err := s.Live(c.Claim)
	if err != nil {
		return err
	}
	claim.Seen, claim.Files = s.Time, max(claim.Files, c.Files)
	for _, id := range slices.Sorted(maps.Keys(c.Progress)) {
		split, progress := s.Split(claim.Pipeline, id), c.Progress[id]
		if split == nil || split.Owner != c.Claim {
			return fmt.Errorf("claim %d does not own split %s: %w", c.Claim, id, ErrFenced)
		}
		if progress.Position != split.Position {
			split.Position, split.Moved = progress.Position, s.Time
		}
		if progress.Watermark.After(split.Watermark) {
			split.Watermark = progress.Watermark
		}
	}
	for _, m := range c.Moves {
		s.Publish(m)
	}
	s.Await(c.Pending)
	if c.Compact {
		s.soil(c.Pending)
	}
	return nil
}

// Publish adds a move to this entry's actions, or makes it wait if its
// partition is being swapped.
func (s *State) Publish(m Move) {
	if swap := s.Swap(m.Partition); swap != nil && swap.Phase.HoldsFiles() {
		s.Waiting = append(s.Waiting, m)
	} else {
		s.Actions.Publish = append(s.Actions.Publish, m)
	}
}

// EndBatch retires a batch's claim, remembering that it committed.
func (s *State) EndBatch(claim int64) {
	s.Retire(claim)
	if s.Batches = append(s.Batches, claim); len(s.Batches) > rememberedBatches {
		s.Forgotten, s.Batches = max(s.Forgotten, s.Batches[0]), s.Batches[1:]
	}
}

// Committed reports whether a batch's claim has committed, or returns
// [ErrUnknown] if that was too long ago to tell.
func (s *State) Committed(claim int64) (bool, error) {
	if slices.Contains(s.Batches, claim) {
		return true, nil
	}
	if _, err := s.Live(claim); err != nil && claim <= s.Forgotten {
		return false, fmt.Errorf("batch %d is no longer in the journal: %w", claim, ErrUnknown)
	}
	return false, nil
}

// Intercept drops the files that are on their way to partitions, whose
// locations are given by name, and returns their removals.
func (s *State) Intercept(locations map[string]string) (removals []Removal) {
	dirs := make(map[string]string, len(locations))
	for _, location := range locations {
		dirs[path(location)] = location
	}
	doomed := func(m Move) bool {
		// A merge's outputs add no rows, so they are told by where they go.
		dir := cmp.Or(locations[m.Partition], dirs[path(m.dir())])
		if dir != "" {
			// A slow writer may still be publishing it, so both ends go.
			removals = append(removals, Removal{Location: m.From, For: dir}, Removal{Location: m.To, For: dir})
		}
		return dir != ""
	}
	s.Actions.Publish = slices.DeleteFunc(s.Actions.Publish, doomed)
	s.Waiting = slices.DeleteFunc(s.Waiting, doomed)
	for i, p := range s.Pending {
		if dir := locations[p.Partition]; dir != "" {
			for _, file := range p.Guessed {
				removals = append(removals, Removal{Location: file, For: dir})
			}
			s.Pending[i].Guessed = nil
		}
	}
	return removals
}

// Unrelated is the Partition of a [Move] that adds no rows to the table, such
// as that of a dead-letter file. No partition has this name.
const Unrelated = "-"
