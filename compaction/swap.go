package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/storage"
)

// Advance takes every swap of the table as far as it can go without waiting.
func (c *Compactor) Advance(ctx context.Context) error {
	head, err := c.log.Head(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, swap := range head.Swaps {
		// Away is looked at early too, as it hides whatever a stranger adds at home.
		if swap.Phase != journal.Back || c.opts.Now().Sub(swap.Since) >= swap.Grace {
			failures = append(failures, c.fail(swap.Partition, c.advance(ctx, swap.Partition)))
		}
	}
	return errors.Join(append(failures, c.log.Repair(ctx, c.cat, c.table), c.giveUp(ctx))...)
}

// Stop sends home every partition that is away, with the files that wait for
// it, unless a pipeline still runs that will see the swaps through. Call it
// when no Step or Advance will follow for a while.
func (c *Compactor) Stop(ctx context.Context) error {
	if err := c.Advance(ctx); err != nil {
		return err
	}
	_, err := c.log.Update(ctx, func(s *journal.State) error {
		// A claim with no split may be that of an instance that crashed long ago.
		if slices.ContainsFunc(s.Splits, func(split journal.Split) bool { return split.Owner != 0 }) ||
			!slices.ContainsFunc(s.Swaps, func(w journal.Swap) bool { return w.Phase.HoldsFiles() }) {
			return journal.ErrUnchanged
		}
		for _, swap := range s.Swaps {
			s.Return(swap.Partition)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.Advance(ctx)
}

// advance takes the swap of a partition, if it has one, through its phases.
func (c *Compactor) advance(ctx context.Context, name string) error {
	_, values, err := partition.ParsePath(name)
	for moved := true; moved && err == nil; {
		var head *journal.State
		if head, err = c.log.Head(ctx); err != nil || head.Swap(name) == nil {
			break
		}
		was := *head.Swap(name)
		var p catalog.Partition
		if p, err = c.log.Reconcile(ctx, c.cat, c.table, values); err != nil && !errors.Is(err, catalog.ErrNotFound) {
			break
		}
		_, err = c.log.Update(ctx, func(s *journal.State) (err error) {
			swap := s.Swap(name)
			if moved = false; swap == nil || swap.ID != was.ID || swap.Phase != was.Phase ||
				s.Actions.Touch(swap.Home) || s.Actions.Touch(swap.Side) {
				return journal.ErrUnchanged
			}
			err = c.step(ctx, s, swap, p.Location)
			moved = err == nil
			return err
		})
	}
	if err != nil {
		return err
	}
	return c.log.Rest(ctx)
}

// step moves a swap on by one phase. The partition points at location, which
// is empty if it has been dropped.
func (c *Compactor) step(ctx context.Context, s *journal.State, swap *journal.Swap, location string) error {
	away := storage.Same(location, swap.Side)
	waited := s.Time.Sub(swap.Since) >= swap.Grace
	enter := func(phase journal.Phase) { swap.Phase, swap.Since = phase, s.Time }
	side, err := c.fs.List(ctx, swap.Side)
	if err != nil {
		return err
	}
	switch swap.Phase {
	case journal.Leaving, journal.Away:
		home, err := journal.Visible(ctx, c.fs, swap.Home)
		recorded := slices.Concat(swap.Inputs, swap.Kept)
		switch {
		case err != nil:
			return err
		case !away || len(home) != len(recorded) || !holds(home, recorded) || copies(swap, side) < len(swap.Copies):
			c.opts.Logger.WarnContext(ctx, "a compaction backs out, as someone else changed the partition",
				"table", c.table.FullName(), "partition", swap.Partition)
			return c.sendHome(ctx, s, swap, side)
		case swap.Phase == journal.Leaving:
			enter(journal.Away)
		case waited:
			c.replace(s, swap)
			enter(journal.Replacing)
		default:
			return journal.ErrUnchanged
		}
	case journal.Replacing:
		return c.sendHome(ctx, s, swap, side)
	case journal.Returning:
		if away {
			return journal.ErrUnchanged
		}
		enter(journal.Back)
		return c.moveStrangers(ctx, s, swap, side)
	case journal.Back:
		// A hidden directory is someone's unfinished write.
		if away || !waited || slices.ContainsFunc(side, func(f storage.Info) bool { return f.IsDir && f.Hidden() }) {
			return journal.ErrUnchanged
		}
		if len(strangers(swap, side)) > 0 {
			return c.moveStrangers(ctx, s, swap, side)
		}
		s.Actions.Remove = append(s.Actions.Remove, journal.Removal{Location: swap.Side})
		name := swap.Partition
		s.Swaps = slices.DeleteFunc(s.Swaps, func(w journal.Swap) bool { return w.Partition == name })
	}
	return nil
}

// sendHome ends the partition's time away. If someone overwrote it meanwhile,
// the rows that they replaced must not come back with it.
func (c *Compactor) sendHome(ctx context.Context, s *journal.State, swap *journal.Swap, side []storage.Info) error {
	if copies(swap, side) == 0 && len(strangers(swap, side)) > 0 {
		replaced := slices.Concat(swap.Inputs, swap.Kept)
		for _, output := range swap.Outputs {
			replaced = append(replaced, journal.Removal{Location: output.To})
		}
		s.Actions.Clear = append(s.Actions.Clear, c.log.WithManifests(replaced)...)
	}
	s.Return(swap.Partition)
	return c.moveStrangers(ctx, s, swap, side)
}

// moveStrangers moves home the files that others wrote to the side directory.
func (c *Compactor) moveStrangers(ctx context.Context, s *journal.State, swap *journal.Swap, side []storage.Info) error {
	for _, f := range strangers(swap, side) {
		if err := c.moveHome(ctx, s, swap, f.Name, f.IsDir); err != nil {
			return err
		}
	}
	return nil
}

// moveHome moves a file, or those of a directory, to a name that none at home has.
func (c *Compactor) moveHome(ctx context.Context, s *journal.State, swap *journal.Swap, path string, isDir bool) error {
	from := storage.Join(swap.Side, path)
	if !isDir {
		to := storage.Join(swap.Home, fmt.Sprintf("moved-%d-%s", s.Seq, strings.ReplaceAll(path, "/", "-")))
		s.Actions.Publish = append(s.Actions.Publish, journal.Move{From: from, To: to, Partition: swap.Partition})
		return nil
	}
	infos, err := journal.Visible(ctx, c.fs, from)
	if err == nil && len(infos) == 0 {
		s.Actions.Remove = append(s.Actions.Remove, journal.Removal{Location: from})
	}
	for _, f := range infos {
		err = errors.Join(err, c.moveHome(ctx, s, swap, path+"/"+f.Name, f.IsDir))
	}
	return err
}

func strangers(swap *journal.Swap, side []storage.Info) []storage.Info {
	return slices.DeleteFunc(slices.Clone(side), func(f storage.Info) bool { return f.Hidden() || slices.Contains(swap.Copies, f.Name) })
}

// copies counts the swap's own files that the side directory still holds.
func copies(swap *journal.Swap, side []storage.Info) (n int) {
	for _, f := range side {
		if slices.Contains(swap.Copies, f.Name) {
			n++
		}
	}
	return n
}
