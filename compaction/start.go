package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/storage"
)

// errBusy means that someone else is changing the partition, so that it must
// be left for later.
var errBusy = errors.New("someone else is changing the partition")

// subject is a partition as it was when its compaction began.
type subject struct {
	table      catalog.Table
	partition  catalog.Partition // with its usual location
	name       string
	registered bool
	away       bool           // it points at a side directory
	files      []storage.Info // those that readers see
	markers    []storage.Info // such as _SUCCESS
}

// occasion is why a partition is compacted.
type occasion uint8

const (
	whenRipe occasion = iota
	// Every instance comes to the same partition at about the same time, so if
	// each took over from the last, a long merge would never end.
	beforeRegister
	onDemand // takes over from any other compactor
)

// compact reports whether it found that there is nothing to merge.
func (c *Compactor) compact(ctx context.Context, values []string, why occasion) (settled bool, err error) {
	s, err := c.inspect(ctx, values)
	if err != nil {
		return false, fmt.Errorf("compact %s %q: %w", c.table.FullName(), values, err)
	}
	if s.away && !c.opts.DryRun {
		// It may have been left there by a late alter.
		if _, err := c.log.Reconcile(ctx, c.cat, c.table, values); err != nil {
			return false, c.fail(s.name, err)
		}
	}
	groups := Plan(s.files, c.opts.FileSize)
	result := Result{Partition: s.name}
	switch {
	case len(groups) == 0:
		return true, nil
	case slices.ContainsFunc(s.files, func(f storage.Info) bool { return f.IsDir }):
		settled, result.Skipped = true, "it has subdirectories, on which readers disagree"
	case !storage.SameSystem(s.partition.Location, s.table.Location):
		settled, result.Skipped = true, "it lies on another file system than the table"
	case c.opts.DryRun:
		result.Outputs = len(groups)
		for _, f := range slices.Concat(groups...) {
			result.Inputs, result.Bytes = result.Inputs+1, result.Bytes+f.Size
		}
	default:
		result, err = c.execute(ctx, s, groups, why)
		if settled = err == nil && result.Inputs == 0; errors.Is(err, errBusy) || errors.Is(err, journal.ErrFenced) {
			if why != onDemand {
				return false, nil
			}
			result, err = Result{Partition: s.name, Skipped: errBusy.Error()}, nil
		}
	}
	if err == nil {
		c.opts.Progress(result)
	}
	return settled, c.fail(s.name, err)
}

func (c *Compactor) inspect(ctx context.Context, values []string) (*subject, error) {
	// A merge by columns that are out of date would drop the new ones.
	table, err := c.cat.Table(ctx, c.table.FullName())
	if err != nil {
		return nil, err
	}
	if !storage.Same(table.Location, c.table.Location) {
		return nil, fmt.Errorf("%w: the table has moved to %s", journal.ErrDamaged, table.Location)
	}
	s := &subject{table: table.With(c.opts.Properties)}
	if len(values)+len(table.PartitionKeys) > 0 {
		if s.name, err = table.PartitionName(values...); err != nil {
			return nil, err
		}
		s.partition, err = c.cat.Partition(ctx, table.FullName(), values...)
		if s.registered = err == nil; err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return nil, err
		}
	}
	if !s.registered {
		s.partition = catalog.Partition{Values: values, Location: storage.Join(table.Location, s.name), Format: table.Format}
	}
	s.partition.Location, s.away = journal.Home(s.partition)
	infos, err := c.fs.List(ctx, s.partition.Location)
	for _, info := range infos {
		if !info.Hidden() {
			s.files = append(s.files, info)
		} else if !info.IsDir && info.Size == 0 {
			s.markers = append(s.markers, info)
		}
	}
	return s, err
}

// free returns errBusy unless the journal has nothing under way for s.
func (s *subject) free(head *journal.State) error {
	if head.Swap(s.name) != nil || head.Held()[s.name] || head.Actions.Touch(s.partition.Location) ||
		slices.ContainsFunc(head.Pending, func(p journal.Pending) bool { return p.Partition == s.name && len(p.Guessed) > 0 }) {
		return errBusy
	}
	return nil
}

func (c *Compactor) execute(ctx context.Context, s *subject, groups [][]storage.Info, why occasion) (Result, error) {
	home := s.partition.Location
	head, err := c.log.Update(ctx, func(head *journal.State) error {
		// A partition that its writer has yet to register is merged just before that.
		awaited := !s.registered && slices.ContainsFunc(head.Pending, func(p journal.Pending) bool { return p.Partition == s.name })
		if why != onDemand && head.Merging(home, head.Time) || why == whenRipe && (awaited || swapped(head) >= maxSwapped) {
			return errBusy
		}
		head.ClaimMerge(home)
		return s.free(head)
	})
	if err != nil {
		return Result{}, err
	}
	m := &merge{c: c, subject: s, claim: head.Seq, journal: head.ID, renewed: head.Time, result: Result{Partition: s.name}}
	if err = m.run(ctx, groups); err != nil && errors.Is(c.unchanged(ctx, s), errBusy) {
		err = errBusy // an input went while it was being read
	}
	if err == nil && m.result.Inputs > 0 {
		if _, err = c.log.Update(ctx, func(head *journal.State) error { return m.commit(ctx, head) }); err == nil {
			return m.result, errors.Join(c.log.Rest(ctx), c.advance(ctx, s.name))
		}
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if closeErr := c.giveUp(cleanup, m.claim); closeErr != nil {
		c.opts.Logger.WarnContext(ctx, "could not give up a compaction's claim", "error", closeErr)
	}
	return m.result, err
}

// giveUp closes claims, and those that it could not close before.
func (c *Compactor) giveUp(ctx context.Context, claims ...int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.abandoned = append(c.abandoned, claims...); len(c.abandoned) > 0; c.abandoned = c.abandoned[1:] {
		if err := c.log.Close(ctx, c.abandoned[0]); err != nil {
			return err
		}
	}
	return nil
}

// unchanged returns errBusy if the partition is no longer as s describes it.
func (c *Compactor) unchanged(ctx context.Context, s *subject) error {
	now, err := c.inspect(ctx, s.partition.Values)
	if err != nil {
		return err
	}
	if now.registered != s.registered || !storage.Same(now.partition.Location, s.partition.Location) ||
		!now.partition.Format.Is(s.partition.Format) {
		return errBusy
	}
	// A side directory must hold all that the partition does. In place, new files do no harm.
	if !holds(now.files, removals(s.partition.Location, s.files)) || s.registered && len(now.files) != len(s.files) {
		return errBusy
	}
	return nil
}

// commit replaces the inputs, or starts the swap that will.
func (m *merge) commit(ctx context.Context, head *journal.State) error {
	if _, err := head.Live(m.claim); err != nil {
		return err
	}
	if err := m.free(head); err != nil {
		return err
	}
	if err := m.c.unchanged(ctx, m.subject); err != nil {
		return err
	}
	if err := m.c.log.CheckStaged(ctx, m.claim, slices.Concat(m.outputs, m.copies)); err != nil {
		return err
	}
	head.Retire(m.claim)
	home := m.partition.Location
	swap := journal.Swap{
		ID: m.claim, Partition: m.name, Home: home, Side: m.c.log.Side(m.claim), Phase: journal.Leaving, Since: head.Time,
		Grace: m.c.opts.Grace, Inputs: removals(home, m.inputs), Kept: removals(home, m.kept()), Outputs: m.outputs,
	}
	if !m.registered {
		m.c.replace(head, &swap)
		return nil
	}
	for _, move := range m.copies {
		if name := storage.Base(move.To); !(storage.Info{Name: name}).Hidden() {
			swap.Copies = append(swap.Copies, name)
		}
	}
	head.Swaps, head.Actions.Publish = append(head.Swaps, swap), append(head.Actions.Publish, m.copies...)
	return nil
}

// replace makes this entry put a swap's outputs in the place of its inputs.
func (c *Compactor) replace(head *journal.State, swap *journal.Swap) {
	head.Actions.Publish = append(head.Actions.Publish, swap.Outputs...)
	head.Actions.Remove = append(head.Actions.Remove, c.log.WithManifests(swap.Inputs)...)
	head.Clean(swap.Partition, swap.ID)
}

func removals(dir string, files []storage.Info) []journal.Removal {
	all := make([]journal.Removal, len(files))
	for i, f := range files {
		all[i] = journal.RemovalOf(dir, f)
	}
	return all
}

// holds reports whether files include every recorded one, as it was.
func holds(files []storage.Info, recorded []journal.Removal) bool {
	byName := make(map[string]storage.Info, len(files))
	for _, f := range files {
		byName[f.Name] = f
	}
	return !slices.ContainsFunc(recorded, func(r journal.Removal) bool { return !r.Matches(byName[storage.Base(r.Location)]) })
}
