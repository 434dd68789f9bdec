// Package compaction merges the small files of a partition, across
// checkpoints and whoever wrote them, without readers noticing.
//
// [Run] does that for a table in one call. A pipeline keeps a [Compactor] and
// calls its Step now and then.
//
// A query through the metastore never sees a row twice or misses one. A
// partition that is not registered yet is merged in place. One that is
// registered is swapped: it is pointed at a merged copy in a side directory
// while the files at home are replaced, with a grace period for running queries
// after each move. Every phase is an entry in the table's journal, so whoever
// comes next finishes what a crash interrupts.
package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/storage"
)

// maxSwapped bounds the files that swaps record in the journal at one time.
const maxSwapped = 10_000

// Compactor compacts one table. It is safe for concurrent use, and holds
// nothing that needs closing. Any number may work on a table at once.
type Compactor struct {
	cat   catalog.Catalog
	fs    storage.FS
	table catalog.Table
	opts  Options
	log   *journal.Log

	mu        sync.Mutex
	abandoned []int64 // claims that could not be given up yet
}

// Open returns a compactor for a table, creating its journal if it has none.
func Open(ctx context.Context, cat catalog.Catalog, table string, opts Options) (*Compactor, error) {
	def, err := cat.Table(ctx, table)
	if err == nil {
		err = def.Writable()
	}
	if err != nil {
		return nil, err
	}
	def = def.With(opts.Properties)
	if opts, _, err = opts.resolve(def); err != nil {
		return nil, err
	}
	if !opts.DryRun {
		// A compactor runs no policy and tells no partition's time, so it has
		// no use for the Java classes that the table may name.
		t, err := commit.Open(ctx, cat, table, commit.Options{
			Zone: opts.Zone, Now: opts.Now, Policies: []commit.Policy{},
			Properties: map[string]string{"partition.time-extractor.kind": "default"},
		})
		if err != nil {
			return nil, err
		}
		opts.Zone = t.Zone()
	}
	log := journal.New(cat.Storage(), def.Location, opts.Now, opts.Logger)
	return &Compactor{cat: cat, fs: cat.Storage(), table: def, opts: opts, log: log}, nil
}

// Run compacts the partitions of a table that opts.Filter chooses. It returns
// when they are back at their usual paths and the side directories are gone,
// which takes two grace periods. If ctx ends first, no partition is left away.
//
// An unpartitioned table has nowhere to point, so it is merged in place, and a
// query that runs at that moment may see rows twice or fail.
func Run(ctx context.Context, cat catalog.Catalog, table string, opts Options) ([]Result, error) {
	var results []Result
	progress := opts.Progress
	opts.Progress = func(r Result) {
		if results = append(results, r); progress != nil {
			progress(r)
		}
	}
	c, err := Open(ctx, cat, table, opts)
	if err != nil {
		return nil, err
	}
	if err = c.run(ctx); err != nil && !opts.DryRun {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		err = errors.Join(err, c.Stop(cleanup))
	}
	return results, err
}

func (c *Compactor) run(ctx context.Context) error {
	var failures []error
	visit := func(values []string) error {
		if err := c.await(ctx, func(s *journal.State) bool { return swapped(s) < maxSwapped && s.Swap(c.name(values)) == nil }); err != nil {
			return err
		}
		failures = append(failures, c.Compact(ctx, values...))
		return ctx.Err()
	}
	if len(c.table.PartitionKeys) == 0 {
		return errors.Join(visit(nil), errors.Join(failures...))
	}
	for p, err := range c.cat.Partitions(ctx, c.table.FullName(), c.opts.Filter) {
		if err == nil {
			err = visit(p.Values)
		}
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
	}
	var last int64 // swaps that others start from now on are not waited for
	return errors.Join(append(failures, c.await(ctx, func(s *journal.State) bool {
		if last == 0 {
			last = s.Seq
		}
		return !slices.ContainsFunc(s.Swaps, func(w journal.Swap) bool { return w.ID <= last })
	}))...)
}

// await advances the table's swaps until done is satisfied.
func (c *Compactor) await(ctx context.Context, done func(*journal.State) bool) error {
	for pause := time.Duration(0); !c.opts.DryRun; pause = min(max(c.opts.Grace/4, time.Millisecond), 10*time.Second) {
		head, err := c.log.Head(ctx)
		if err != nil || done(head) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		if err := errors.Join(c.Advance(ctx), c.log.Stuck()); err != nil {
			return err
		}
	}
	return nil
}

func swapped(s *journal.State) (files int) {
	for _, w := range s.Swaps {
		files += len(w.Inputs) + len(w.Kept) + len(w.Copies)
	}
	return files
}

// Step advances the swaps that are under way, and compacts the partitions
// that a commit.Checkpoint marked and that are now complete or quiet. It
// never waits for a grace period. A partition that cannot be merged is
// reported and given up until it gains files.
func (c *Compactor) Step(ctx context.Context) error {
	failures := []error{c.Advance(ctx)}
	head, err := c.log.Head(ctx)
	if err != nil {
		return err
	}
	for _, d := range head.Ripe(c.opts.Now(), c.opts.Quiet) {
		_, values, err := partition.ParsePath(d.Partition)
		if err != nil {
			return err
		}
		settled, err := c.compact(ctx, values, whenRipe)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if failures = append(failures, err); settled || err != nil && !commit.Transient(err) {
			failures = append(failures, c.clean(ctx, d))
		}
		// A backlog of merges must not keep partitions away for longer than they need.
		failures = append(failures, c.Advance(ctx))
	}
	return errors.Join(failures...)
}

func (c *Compactor) clean(ctx context.Context, d journal.Dirty) error {
	_, err := c.log.Update(ctx, func(s *journal.State) error {
		if !s.Clean(d.Partition, d.Seq) {
			return journal.ErrUnchanged
		}
		return nil
	})
	return err
}

// Compact merges the small files of one partition now, taking over from any
// other compactor. If the partition is registered it only starts a swap, for
// [Compactor.Advance] to finish. With no values it merges an unpartitioned table.
func (c *Compactor) Compact(ctx context.Context, values ...string) error {
	_, err := c.compact(ctx, values, onDemand)
	return err
}

// BeforeRegister suits the field of that name in commit.Options: it merges a
// partition while nobody can query it. A failure is logged and holds nothing up.
func (c *Compactor) BeforeRegister(ctx context.Context, p catalog.Partition) (proceed bool) {
	if _, err := c.compact(ctx, p.Values, beforeRegister); err != nil {
		c.opts.Logger.WarnContext(ctx, "could not compact a partition before registering it", "error", err)
	}
	// Readers must not be let in while files are being replaced in place.
	head, err := c.log.Head(ctx)
	return err == nil && !head.Merging(p.Location, c.opts.Now()) && !head.Actions.Touch(p.Location)
}

func (c *Compactor) name(values []string) string {
	return partition.Path(c.table.PartitionKeys.Names(), values)
}

func (c *Compactor) fail(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("compact %s: %w", storage.Join(c.table.FullName(), name), err)
}
