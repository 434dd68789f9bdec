package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/hivepath"
	"github.com/hivepipe/hivepipe/storage"
)

// HomeProperty holds the usual location of a partition that points at a side
// directory. It is set by the same alter, so the way home is never lost.
const HomeProperty = "hivepipe.home"

// Home returns the usual location of a partition, and whether the partition
// points at a side directory instead.
func Home(p catalog.Partition) (location string, away bool) {
	if home := p.Properties[HomeProperty]; home != "" && storage.Base(storage.Dir(storage.Dir(p.Location))) == rootName {
		return home, true
	}
	return p.Location, false
}

// Reconcile points a partition where the head says that it should, and
// returns it as it then is.
//
// The metastore has no compare-and-set, so an alter may land after the head
// has moved on. Each alter is therefore followed by another look at both. A
// partition that someone else has pointed elsewhere is left alone.
func (l *Log) Reconcile(ctx context.Context, cat catalog.Catalog, table catalog.Table, values []string) (catalog.Partition, error) {
	for {
		p, err := cat.Partition(ctx, table.FullName(), values...)
		if err != nil {
			return p, err
		}
		head, err := l.Head(ctx)
		if err != nil {
			return p, err
		}
		home, _ := Home(p)
		want := home
		swap := head.Swap(hivepath.Join(table.PartitionKeys.Names(), values))
		if swap != nil && swap.Phase.HoldsFiles() && storage.Same(home, swap.Home) {
			// Once it has been away, being home means that queries may have
			// begun there, and only the swap can deal with that.
			if want = swap.Side; swap.Phase != Leaving {
				return p, nil
			}
		}
		if storage.Same(p.Location, want) || swap != nil && head.Actions.Touch(want) {
			return p, nil
		}
		err = l.Alter(ctx, cat, table, values, func(now *catalog.Partition) error {
			if now.Location != p.Location {
				return ErrUnchanged
			}
			point(now, want, home)
			return nil
		})
		if err != nil && !errors.Is(err, ErrUnchanged) {
			return p, err
		}
	}
}

// Alter alters a partition, and notes it for [Log.Repair]: any alter writes
// the whole partition back, with the location that it read.
func (l *Log) Alter(ctx context.Context, cat catalog.Catalog, table catalog.Table, values []string, change func(*catalog.Partition) error) error {
	defer l.doubt(values)
	return cat.AlterPartition(ctx, table.FullName(), values, change)
}

func (l *Log) doubt(partitions ...[]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.altered = append(l.altered, partitions...)
	slices.SortFunc(l.altered, slices.Compare)
	l.altered = slices.CompactFunc(l.altered, slices.Equal)
}

// Repair reconciles the partitions that l has altered, in case an alter landed
// late. Those that it cannot look at now are kept for the next call.
func (l *Log) Repair(ctx context.Context, cat catalog.Catalog, table catalog.Table) (err error) {
	l.mu.Lock()
	altered := l.altered
	l.altered = nil
	l.mu.Unlock()
	if len(altered) == 0 {
		return nil
	}
	defer func() {
		if err != nil {
			l.doubt(altered...)
		}
	}()
	// One that is wrongly at home has a swap, which will notice.
	for p, err := range cat.Partitions(ctx, table.FullName(), catalog.Filter{Values: altered}) {
		if _, away := Home(p); away && err == nil {
			if _, err = l.Reconcile(ctx, cat, table, p.Values); errors.Is(err, catalog.ErrNotFound) {
				continue
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func point(p *catalog.Partition, location, home string) {
	if p.Properties == nil {
		p.Properties = map[string]string{}
	}
	if p.Location, p.Properties[HomeProperty] = location, home; location == home {
		delete(p.Properties, HomeProperty)
	}
}
