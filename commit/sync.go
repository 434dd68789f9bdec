package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/storage"
)

// job is the work on one pending partition.
type job struct {
	journal.Pending
	due          bool              // its policies are to run
	partition    catalog.Partition // as registered, or as it will be
	registered   bool
	synced, done bool
}

// run brings the catalog up to date with the jobs' partitions, and then runs
// the policies of those that are due. One that fails does not hold up the others.
// Those that are not registered have files of the written format.
func (t *Table) run(ctx context.Context, jobs []*job, written catalog.Format) error {
	if len(jobs) == 0 && !t.down.Load() {
		return nil
	}
	current, err := t.verify(ctx)
	if err == nil {
		err = t.find(ctx, jobs)
	}
	if err != nil {
		return err
	}
	jobs, failure := t.each(ctx, jobs, func(j *job) error { return t.sync(ctx, current, j) })
	var early, due []*job
	for _, j := range jobs {
		if !j.registered && !written.Is(current.Format) {
			j.partition.Format = written
		}
		if j.due {
			due = append(due, j)
		} else if j.synced = j.registered || !j.Register; !j.synced {
			early = append(early, j)
		}
	}
	early, err = t.apply(ctx, Metastore{}, early)
	for _, j := range early {
		j.synced = true
	}
	failure = worse(failure, err)
	if t.opts.BeforeRegister != nil && t.registers() {
		due = slices.DeleteFunc(due, func(j *job) bool { return !j.registered && !t.opts.BeforeRegister(ctx, j.partition) })
	}
	for _, policy := range t.opts.Policies {
		due, err = t.apply(ctx, policy, due)
		failure = worse(failure, err)
	}
	for _, j := range due {
		j.synced, j.done = true, true
	}
	return failure
}

// find looks up the jobs' partitions.
func (t *Table) find(ctx context.Context, jobs []*job) error {
	wanted := map[string]bool{}
	var all [][]string
	for _, j := range jobs {
		_, values, err := partition.ParsePath(j.Partition)
		if err != nil {
			return err
		}
		j.partition = catalog.Partition{Values: values, Location: j.Location}
		if !wanted[j.Partition] {
			wanted[j.Partition], all = true, append(all, values)
		}
	}
	registered, err := t.lookUp(ctx, all)
	for _, j := range jobs {
		if p, ok := registered[j.Partition]; ok {
			j.partition, j.registered = p, true
		}
	}
	return err
}

// each returns the jobs for which do succeeds. It gives up when the catalog is down.
func (t *Table) each(ctx context.Context, jobs []*job, do func(*job) error) (passed []*job, failure error) {
	for _, j := range jobs {
		err := t.observe(ctx, do(j))
		if err == nil {
			passed = append(passed, j)
			continue
		}
		failure = worse(failure, fmt.Errorf("partition %s of %s: %w", j.Partition, t.def.FullName(), err))
		if t.down.Load() || ctx.Err() != nil {
			break
		}
	}
	return passed, failure
}

// apply runs a policy on all the jobs at once, or failing that on one at a time.
func (t *Table) apply(ctx context.Context, policy Policy, jobs []*job) ([]*job, error) {
	call := func(jobs ...*job) error {
		partitions := make([]catalog.Partition, len(jobs))
		for i, j := range jobs {
			partitions[i] = j.partition
		}
		if err := policy.Apply(ctx, t.cat, t.def, partitions); err != nil {
			return &policyError{err}
		}
		return nil
	}
	if len(jobs) > 1 {
		if err := t.observe(ctx, call(jobs...)); err == nil {
			return jobs, nil
		} else if t.down.Load() {
			return nil, err
		}
	}
	return t.each(ctx, jobs, func(j *job) error { return call(j) })
}

// sync makes what the catalog says of a partition true of its new files: its
// statistics are stale, and the table may have gained columns.
func (t *Table) sync(ctx context.Context, table catalog.Table, j *job) error {
	name := table.FullName()
	if len(table.PartitionKeys) == 0 && catalog.ClearStatistics(maps.Clone(table.Properties)) {
		return t.cat.AlterTable(ctx, name, func(now *catalog.Table) error {
			catalog.ClearStatistics(now.Properties)
			return nil
		})
	}
	if !j.registered {
		return nil
	}
	p := &j.partition
	if _, away := journal.Home(*p); away {
		if _, err := t.log.Reconcile(ctx, t.cat, table, p.Values); err != nil {
			return err
		}
	}
	var err error
	if p.Location, err = t.home(*p); err != nil {
		return err
	}
	if err := t.relocate(ctx, j); err != nil {
		return err
	}
	refresh := func(p *catalog.Partition) bool {
		n := len(p.Columns)
		grown := n < len(table.Columns) && p.Columns.Equal(table.Columns[:n])
		if grown {
			p.Columns = table.Columns
		}
		return catalog.ClearStatistics(p.Properties) || grown
	}
	if j.Synced || !refresh(p) {
		return nil
	}
	return t.log.Alter(ctx, t.cat, table, p.Values, func(now *catalog.Partition) error { refresh(now); return nil })
}

// relocate moves files that went to the default location while the catalog
// was down to where their partition turns out to be.
func (t *Table) relocate(ctx context.Context, j *job) error {
	p := j.partition
	if len(j.Guessed) == 0 {
		return nil
	}
	if !p.Format.Is(t.def.Format) {
		return fmt.Errorf("%w: it has another format than the files %v, which were written while the catalog was down",
			catalog.ErrInvalid, j.Guessed)
	}
	if storage.Same(storage.Dir(j.Guessed[0]), p.Location) {
		return nil
	}
	head, err := t.log.Update(ctx, func(s *journal.State) error {
		outcome := journal.ErrUnchanged
		if s.Held()[j.Partition] {
			return outcome
		}
		for i, pending := range s.Pending {
			if pending.Partition != j.Partition || len(pending.Guessed) == 0 {
				continue
			}
			for _, from := range pending.Guessed {
				if _, err := t.fs.Stat(ctx, from); err == nil {
					s.Publish(journal.Move{From: from, To: storage.Join(p.Location, storage.Base(from)), Partition: j.Partition})
				} else if !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
			s.Pending[i].Location, s.Pending[i].Guessed, outcome = p.Location, nil, nil
		}
		return outcome
	})
	if err == nil && head.Held()[j.Partition] {
		return fmt.Errorf("its files are still on their way to %s: %w", p.Location, ErrUnknown)
	}
	return err
}
