package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/internal/options"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/storage"
)

// Table is a table that is open for writing. It is safe for concurrent use,
// and holds nothing that needs closing.
type Table struct {
	cat  catalog.Catalog
	fs   storage.FS
	def  catalog.Table
	opts Options
	log  *journal.Log
	id   string // the journal's
	// down is set while the catalog is unavailable. Files are then committed
	// without it, and only Complete asks whether it is back.
	down atomic.Bool
}

// Open opens a table for writing, and publishes what a crashed writer had
// committed. A first start creates the journal.
func Open(ctx context.Context, cat catalog.Catalog, name string, opts Options) (*Table, error) {
	def, err := cat.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := def.Writable(); err != nil {
		return nil, err
	}
	t, err := newTable(cat, def, opts)
	if err != nil {
		return nil, err
	}
	head, err := t.log.Attach(ctx, cat, def, func() (bool, error) { return t.holdsTimePartitions(ctx) })
	if err != nil {
		return nil, err
	}
	if t.id = head.ID; t.opts.Zone == nil && head.Zone != "" && head.Zone != "UTC" {
		if t.opts.Zone, err = options.ParseZone(head.Zone); err != nil {
			return nil, fmt.Errorf("table %s was written in a zone that must be given: %w", def.FullName(), err)
		}
	}
	return t, nil
}

func newTable(cat catalog.Catalog, def catalog.Table, opts Options) (*Table, error) {
	def = def.With(opts.Properties)
	opts, err := opts.resolve(def)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", def.FullName(), err)
	}
	log := journal.New(cat.Storage(), def.Location, opts.Now, opts.Logger)
	return &Table{cat: cat, fs: cat.Storage(), def: def, opts: opts, log: log}, nil
}

// Definition returns the table as it was when opened, with Options.Properties
// among its own.
func (t *Table) Definition() catalog.Table { return t.def }

// Zone returns the table's time zone, or nil if nobody chose one and it is UTC.
func (t *Table) Zone() *time.Location { return t.opts.Zone }

func (t *Table) zone() *time.Location { return cmp.Or(t.opts.Zone, time.UTC) }

func (t *Table) registers() bool { return slices.ContainsFunc(t.opts.Policies, isMetastore) }

func (t *Table) defaultLocation(values []string) string {
	return storage.Join(t.def.Location, partition.Path(t.def.PartitionKeys.Names(), values))
}

// holdsTimePartitions reports whether one of the first partitions has a time and data.
func (t *Table) holdsTimePartitions(ctx context.Context) (bool, error) {
	const enough = 100
	if len(t.def.PartitionKeys) == 0 {
		return false, nil
	}
	seen := 0
	for p, err := range t.cat.Partitions(ctx, t.def.FullName(), catalog.Filter{}) {
		if seen++; err != nil || seen > enough {
			return false, err
		}
		if _, err := t.opts.Extractor.Span(t.def.PartitionKeys.Names(), p.Values); err != nil {
			continue
		}
		if !storage.SameSystem(p.Location, t.def.Location) {
			return true, nil
		}
		if files, err := journal.Visible(ctx, t.fs, p.Location); err != nil || len(files) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// pinZone records a writer's zone, or checks it. One that was given no zone
// settles UTC only if it may make partition values of times.
func (t *Table) pinZone(s *journal.State, partitionsByTime bool) error {
	zone := t.zone().String()
	switch {
	case spelling(s.Zone) == spelling(zone) || s.Zone == "" && t.opts.Zone == nil && !partitionsByTime:
	case s.Zone != "":
		return fmt.Errorf("table %s is written in zone %s, not %s; Admin.SetZone changes that", t.def.FullName(), s.Zone, zone)
	case s.Inherited && t.opts.Zone == nil:
		return fmt.Errorf("table %s has time partitions from another writer, which may have used its host's zone: "+
			"set the pipeline's zone, even if it is UTC", t.def.FullName())
	default:
		s.Zone = zone
	}
	return nil
}

// adoptFormat records the table's format. If that has changed, the partitions
// that hold files of the old one are registered with it first, complete or
// not: otherwise they would get files of both, and be registered with the new.
func (t *Table) adoptFormat(ctx context.Context, s *journal.State) error {
	old := s.Format
	if s.Format = t.def.Format; old.SerDe == "" || old.Is(s.Format) || len(t.def.PartitionKeys) == 0 {
		return nil
	}
	if now, err := t.verify(ctx); err != nil {
		return err
	} else if !now.Format.Is(t.def.Format) {
		return fmt.Errorf("%s: %w", t.def.FullName(), ErrTableChanged)
	}
	for _, p := range s.Pending {
		_, values, err := partition.ParsePath(p.Partition)
		if err == nil {
			err = Metastore{}.Apply(ctx, t.cat, t.def, []catalog.Partition{{Values: values, Location: p.Location, Format: old}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// spelling gives one name to a zone that has several, such as "UTC+8" and "GMT+08:00".
func spelling(name string) string {
	if zone, err := options.ParseZone(name); err == nil && name != "" {
		return zone.String()
	}
	return name
}

// observe notes whether a call found the catalog down, and returns its error.
func (t *Table) observe(ctx context.Context, err error) error {
	if errors.Is(err, catalog.ErrUnavailable) && !t.down.Swap(true) {
		t.opts.Logger.WarnContext(ctx, "the catalog is unavailable; files are committed, and partitions wait",
			"table", t.def.FullName(), "error", err)
	}
	return err
}

// verify checks that the table is still the one that was opened.
func (t *Table) verify(ctx context.Context) (catalog.Table, error) {
	name := t.def.FullName()
	now, err := t.cat.Table(ctx, name)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		return now, fmt.Errorf("%s: %w: table %s was dropped or renamed", t.log.Journal(), ErrDamaged, name)
	case err != nil:
		return now, t.observe(ctx, err)
	case now.Properties[journal.Property] != t.id || !storage.Same(now.Location, t.def.Location):
		return now, fmt.Errorf("%s: %w: table %s was replaced or moved", t.log.Journal(), ErrDamaged, name)
	}
	if t.down.Swap(false) {
		t.opts.Logger.InfoContext(ctx, "the catalog is back", "table", name)
	}
	return now, now.Writable()
}

// unchanged returns nil if files of the opened definition still suit the
// table, or if the catalog is down and cannot say.
func (t *Table) unchanged(ctx context.Context) error {
	if t.down.Load() {
		return nil
	}
	now, err := t.verify(ctx)
	switch {
	case errors.Is(err, catalog.ErrUnavailable):
		return nil
	case err == nil && (!now.Schema().Equal(t.def.Schema()) || !now.Format.Is(t.def.Format)):
		return fmt.Errorf("%s: %w", t.def.FullName(), ErrTableChanged)
	}
	return err
}

// Recover finishes what a crashed batch had committed to a table: it publishes
// the files and runs the policies. Readers call it, so that they never see half
// a batch for good. It writes nothing if nothing is left to do.
func Recover(ctx context.Context, cat catalog.Catalog, table catalog.Table) error {
	if table.Properties[journal.Property] == "" {
		return nil
	}
	head, err := journal.New(cat.Storage(), table.Location, time.Now, nil).Peek(ctx)
	if errors.Is(err, journal.ErrNone) {
		return nil
	} else if err != nil {
		return err
	}
	if head.Actions.IsZero() && !slices.ContainsFunc(head.Pending, func(p journal.Pending) bool { return p.Pipeline == "" }) {
		return nil
	}
	t, err := Open(ctx, cat, table.FullName(), Options{})
	if err != nil {
		return err
	}
	_, err = (&Writer{table: t}).Complete(ctx, nil)
	return err
}
