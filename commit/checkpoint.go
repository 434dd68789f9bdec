package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage"
)

// Checkpoint is what is committed in one step.
type Checkpoint struct {
	// Files hold exactly the rows that Progress passes over. A stream commits
	// each file before, or with, every file that was staged after it.
	Files []File
	// Progress is by split ID. A batch has none.
	Progress map[string]source.Progress
	// Overwrite lists partitions whose present files a batch replaces. An
	// unpartitioned table is the one partition with no values.
	Overwrite [][]string
	// Replayed lists dead-letter files that a batch takes the place of. The
	// commit fails if another has already taken one.
	Replayed []string
	// Compact records the partitions that gain files for a compactor.
	Compact bool
}

// Receipt describes a commit.
type Receipt struct {
	// Sequence is the journal entry, or zero if there was nothing to commit.
	Sequence int64
	// Late holds the files whose partitions the watermark had already passed.
	Late []File
}

// Commit records a checkpoint in the journal and publishes its files. Call
// [Writer.Complete] next, to run the policies. A batch commits once, and may
// repeat the call after an error without doubling its rows.
func (w *Writer) Commit(ctx context.Context, c Checkpoint) (Receipt, error) {
	t := w.table
	var unfit error // refuses the files, unless an earlier call has committed them
	if !w.batch() {
		if len(c.Overwrite)+len(c.Replayed) > 0 {
			return Receipt{}, errors.New("only a batch can overwrite or replay")
		}
		if len(c.Files)+len(c.Progress) == 0 {
			return Receipt{}, nil
		}
		if err := t.unchanged(ctx); err != nil {
			return Receipt{}, err
		}
	} else if now, err := t.verify(ctx); err != nil {
		return Receipt{}, err
	} else if n := min(len(t.def.Columns), len(now.Columns)); !now.Format.Is(t.def.Format) || !now.Columns[:n].Equal(t.def.Columns) {
		unfit = ErrTableChanged // a batch cannot read its rows again, so added columns pass
	}
	replaced, err := w.Locate(ctx, c.Overwrite)
	if err != nil {
		return Receipt{}, err
	}
	change := w.describe(c, replaced)
	w.mu.Lock()
	w.offered = max(w.offered, change.Files)
	w.mu.Unlock()
	unfit = cmp.Or(unfit, t.log.CheckStaged(ctx, w.claim, change.Moves))
	var receipt Receipt
	head, err := t.log.Update(ctx, func(s *journal.State) error {
		if w.batch() {
			return w.commitBatch(ctx, s, change, replaced, c.Replayed, unfit)
		}
		if err := s.Commit(change); err != nil {
			return err
		}
		receipt.Late = w.lateFiles(s, change, c.Files)
		return unfit
	})
	if err != nil {
		return Receipt{}, fmt.Errorf("commit to %s: %w", t.def.FullName(), err)
	}
	receipt.Sequence = head.Seq
	return receipt, nil
}

// describe puts a checkpoint in the journal's terms.
func (w *Writer) describe(c Checkpoint, replaced []Place) journal.Commit {
	t, now := w.table, w.table.opts.Now()
	change := journal.Commit{Claim: w.claim, Progress: c.Progress, Compact: c.Compact}
	at := map[string]int{}
	pend := func(values []string, location string) *journal.Pending {
		name := partition.Path(t.def.PartitionKeys.Names(), values)
		if _, ok := at[name]; !ok {
			at[name], change.Pending = len(change.Pending), append(change.Pending, w.plan(values, location, now))
		}
		return &change.Pending[at[name]]
	}
	for _, f := range c.Files {
		move := journal.Move{From: t.log.Staged(w.claim, f.number), To: f.Location, Claim: w.claim, Partition: journal.Unrelated}
		if !f.deadLetters {
			p := pend(f.Partition, storage.Dir(f.Location))
			if move.Partition = p.Partition; f.guessed {
				p.Guessed = append(p.Guessed, f.Location)
			}
		}
		change.Moves, change.Files = append(change.Moves, move), max(change.Files, f.number+1)
	}
	for _, place := range replaced {
		pend(place.Values, place.Location)
	}
	return change
}

func (w *Writer) lateFiles(s *journal.State, change journal.Commit, files []File) []File {
	passed := map[string]bool{}
	for _, p := range change.Pending {
		passed[p.Partition] = w.eventTime.Column != "" && late(p, s.Watermark)
	}
	var lateFiles []File
	for i, f := range files {
		if passed[change.Moves[i].Partition] {
			lateFiles = append(lateFiles, f)
		}
	}
	return lateFiles
}

// commitBatch looks at the table's files while s is the head, so that what it
// replaces is exactly what all earlier entries left.
func (w *Writer) commitBatch(ctx context.Context, s *journal.State, change journal.Commit, replaced []Place, replayed []string, unfit error) error {
	t := w.table
	if done, err := s.Committed(w.claim); err != nil {
		return err
	} else if done {
		return journal.ErrUnchanged
	}
	locations := map[string]string{}
	var old []journal.Removal
	for _, place := range replaced {
		infos, err := journal.Visible(ctx, t.fs, place.Location)
		if err != nil {
			return err
		}
		for _, info := range infos {
			old = append(old, journal.RemovalOf(place.Location, info))
		}
		locations[partition.Path(t.def.PartitionKeys.Names(), place.Values)] = place.Location
	}
	s.Actions.Clear = append(s.Actions.Clear, t.log.WithManifests(append(s.Intercept(locations), old...))...)
	for _, location := range replayed {
		_, err := t.fs.Stat(ctx, location)
		if errors.Is(err, fs.ErrNotExist) || slices.Contains(s.Actions.Remove, journal.Removal{Location: location}) {
			return fmt.Errorf("dead letters %s have been replayed or have expired", location)
		} else if err != nil {
			return err
		}
		s.Actions.Remove = append(s.Actions.Remove, journal.Removal{Location: location})
	}
	for _, p := range change.Pending {
		s.Return(p.Partition) // a batch's rows do not wait for a compaction
	}
	change.Pending = t.yield(s, change.Pending)
	if err := s.Commit(change); err != nil {
		return err
	}
	s.EndBatch(w.claim)
	return unfit
}
