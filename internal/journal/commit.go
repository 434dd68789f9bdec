package journal

import (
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

// Overwrite prepares partitions to be replaced: it removes the files that
// they hold, and drops those on their way there.
func (s *State) Overwrite(partitions map[string]bool, files []Removal) {
	s.Actions.Clear = append(s.Actions.Clear, files...)
	doomed := func(m Move) bool {
		if partitions[m.Partition] {
			// A slow writer may still be publishing it, so both ends go.
			s.Actions.Clear = append(s.Actions.Clear, Removal{Location: m.From}, Removal{Location: m.To})
			return true
		}
		return false
	}
	s.Actions.Publish = slices.DeleteFunc(s.Actions.Publish, doomed)
	s.Waiting = slices.DeleteFunc(s.Waiting, doomed)
}

// Unrelated is the Partition of a [Move] that adds no rows to the table, such
// as that of a dead-letter file. No partition has this name.
const Unrelated = "-"
