package hive

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/rules"
	"github.com/hivepipe/hivepipe/catalog/internal/wire"
	"github.com/hivepipe/hivepipe/internal/hivepath"
)

const (
	// pageSize is the most partitions in one call.
	pageSize = 500
	// addAttempts bounds the tries at adding a page. A try in which we lose a
	// race, and so have fewer left to add, does not count.
	addAttempts = 2
	// mkdirsAtOnce hides some of the file system's latency.
	mkdirsAtOnce = 8
)

// byNames returns, by name, those of a page of partitions that exist.
func (c *Catalog) byNames(ctx context.Context, t table, names ...string) (map[string]wire.Struct, error) {
	raws, err := result[[]wire.Struct](ctx, c.client, getPartitionsByNames.with(c.databaseArg(t.Database), t.Name, names))
	return byName(t, raws), err
}

func byName(t table, raws []wire.Struct) map[string]wire.Struct {
	found, keys := make(map[string]wire.Struct, len(raws)), t.PartitionKeys.Names()
	for _, raw := range raws {
		if values := wire.Get[[]string](raw, partValues); len(values) == len(keys) {
			found[hivepath.Join(keys, values)] = raw
		}
	}
	return found
}

// AddPartitions implements [catalog.Catalog].
func (c *Catalog) AddPartitions(ctx context.Context, table string, partitions ...catalog.Partition) error {
	return rules.Fail("add partitions to", table, c.addPartitions(ctx, table, partitions))
}

func (c *Catalog) addPartitions(ctx context.Context, name string, partitions []catalog.Partition) error {
	t, err := c.getTable(ctx, name)
	if err != nil {
		return err
	}
	additions, existing, err := rules.NewPartitions(t.Table, partitions)
	if err != nil {
		return err
	}
	for page := range slices.Chunk(additions, pageSize) {
		others, err := c.addPage(ctx, t, page)
		if err != nil {
			return err
		}
		existing = append(existing, others...)
	}
	return rules.Existing(existing)
}

// addPage registers partitions, and returns the names of those that somebody else had.
func (c *Catalog) addPage(ctx context.Context, t table, page []rules.Addition) (existing []string, err error) {
	var failure error
	lost := false // what appears after a lost reply is taken to be ours
	for attempts := 0; ; attempts++ {
		names := make([]string, len(page))
		for i, a := range page {
			names[i] = a.Name
		}
		found, err := c.byNames(ctx, t, names...)
		if err != nil {
			return nil, err
		}
		page = slices.DeleteFunc(page, func(a rules.Addition) bool {
			if found[a.Name] != nil && !lost {
				existing = append(existing, a.Name)
			}
			return found[a.Name] != nil
		})
		switch {
		case len(page) == 0:
			return existing, nil
		case len(page) < len(names):
			attempts = 0
		case attempts == addAttempts:
			return nil, unregistered(failure)
		}
		var skipped []string
		if skipped, failure = c.register(ctx, t, page); failure == nil {
			if lost {
				return existing, nil
			}
			return append(existing, skipped...), nil
		}
		lost = lost || errors.Is(failure, errLost)
	}
}

// unregistered keeps ErrExists, which callers take for success, out of the
// error of partitions that are not there.
func unregistered(err error) error {
	if errors.Is(err, catalog.ErrExists) {
		return fmt.Errorf("%w: the metastore holds a partition that it cannot tell from the new one: %s", catalog.ErrInvalid, err.Error())
	}
	return err
}

// register returns the names of the partitions that the metastore had already.
func (c *Catalog) register(ctx context.Context, t table, page []rules.Addition) (skipped []string, err error) {
	// The directories come first. The loser of a race to add a partition
	// deletes any directory that it made, with the winner's files.
	var g errgroup.Group
	g.SetLimit(mkdirsAtOnce)
	blank := wire.Struct{partSD: t.raw.Struct(tableSD)}.With(wire.Struct{partDatabase: t.Database, partTable: t.Name, partCatalog: c.catalogName})
	raws := make([]wire.Struct, len(page))
	for i, a := range page {
		a.Location = qualify(a.Location, t.Location)
		raws[i] = encodePartition(blank, a.Partition)
		g.Go(func() error { return c.storage.MkdirAll(ctx, a.Location) })
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	const ifNotExists, needResult = true, true
	request := wire.Struct{1: t.Database, 2: t.Name, 3: raws, 4: ifNotExists, 5: needResult}.With(wire.Struct{6: c.catalogName})
	reply, err := result[wire.Struct](ctx, c.client, addPartitionsReq.with(request))
	added := byName(t, wire.Get[[]wire.Struct](reply, 1))
	for _, a := range page {
		if added[a.Name] == nil {
			skipped = append(skipped, a.Name)
		}
	}
	return skipped, err
}

// Partition implements [catalog.Catalog].
func (c *Catalog) Partition(ctx context.Context, table string, values ...string) (catalog.Partition, error) {
	_, raw, err := c.getPartition(ctx, table, values)
	if err != nil {
		return catalog.Partition{}, rules.Fail("get partition of", table, err)
	}
	return decodePartition(raw), nil
}

func (c *Catalog) getPartition(ctx context.Context, tableName string, values []string) (table, wire.Struct, error) {
	t, err := c.getTable(ctx, tableName)
	if err != nil {
		return t, nil, err
	}
	name, err := t.PartitionName(values...)
	if err != nil {
		return t, nil, err
	}
	found, err := c.byNames(ctx, t, name)
	if err == nil && found[name] == nil {
		err = fmt.Errorf("%s %w", name, catalog.ErrNotFound)
	}
	return t, found[name], err
}

// AlterPartition implements [catalog.Catalog].
func (c *Catalog) AlterPartition(ctx context.Context, table string, values []string, change func(*catalog.Partition) error) (err error) {
	defer func() { err = rules.Fail("alter partition of", table, err) }()
	t, raw, err := c.getPartition(ctx, table, values)
	if err != nil {
		return err
	}
	p, changed, err := rules.AlterPartition(t.Table, decodePartition(raw), change)
	if !changed {
		return err
	}
	p.Location = qualify(p.Location, t.Location)
	err = c.client.write(ctx, alterPartition.with(c.databaseArg(t.Database), t.Name, encodePartition(raw, p)), nil)
	if errors.Is(err, catalog.ErrInvalid) { // which is also all that it says of one dropped meanwhile
		if _, _, lookErr := c.getPartition(ctx, table, values); errors.Is(lookErr, catalog.ErrNotFound) {
			return lookErr
		}
	}
	return err
}

// DropPartition implements [catalog.Catalog]. It honours auto.purge as DropTable does.
func (c *Catalog) DropPartition(ctx context.Context, table string, values ...string) (err error) {
	defer func() { err = rules.Fail("drop partition of", table, err) }()
	t, raw, err := c.getPartition(ctx, table, values)
	if err != nil {
		return err
	}
	const deleteData = true // which spares an external table's
	r := dropPartition.with(c.databaseArg(t.Database), t.Name, rules.Values(values), deleteData, dropContext(t))
	return c.client.write(ctx, r, func() (bool, error) {
		_, now, err := c.getPartition(ctx, table, values)
		if err == nil {
			return !created(now, partCreated).Equal(created(raw, partCreated)), nil
		}
		return absent(err)
	})
}

// Partitions implements [catalog.Catalog]. It holds the names that match and
// one page of partitions, and no connection while the caller's loop runs.
func (c *Catalog) Partitions(ctx context.Context, table string, filter catalog.Filter) iter.Seq2[catalog.Partition, error] {
	return rules.Listing(table, func(yield func(catalog.Partition) bool) error {
		t, err := c.getTable(ctx, table)
		if err != nil {
			return err
		}
		names, err := c.matchingNames(ctx, t, filter)
		if err != nil {
			return err
		}
		keys := t.PartitionKeys.Names()
		for page := range slices.Chunk(names, pageSize) {
			found, err := c.byNames(ctx, t, page...)
			if err != nil {
				return err
			}
			for _, name := range page {
				// Releases differ in what they escape in a name.
				_, values, _ := hivepath.Split(name)
				if raw := found[hivepath.Join(keys, values[:min(len(values), len(keys))])]; raw != nil && !yield(decodePartition(raw)) {
					return nil
				}
			}
		}
		return nil
	})
}

func (c *Catalog) matchingNames(ctx context.Context, t table, filter catalog.Filter) ([]string, error) {
	m, err := rules.NewMatcher(t.Table, filter)
	if err != nil {
		return nil, err
	}
	if m.Names != nil || len(t.PartitionKeys) == 0 {
		return m.Names, nil
	}
	names, err := c.names(ctx, t, partialSpec(t.PartitionKeys, filter.Where))
	names = slices.DeleteFunc(names, func(name string) bool { return !m.MatchName(name) })
	slices.Sort(names)
	return names, err
}

// names returns the names that fit a partial specification, or all for nil.
//
// Hive 4 sends an empty list when its database is down, so we believe one only
// if it comes again after a call that would have failed.
func (c *Catalog) names(ctx context.Context, t table, spec []string) ([]string, error) {
	list := getPartitionNames.with(c.databaseArg(t.Database), t.Name, noLimit)
	if spec != nil {
		list = getPartitionNamesPS.with(c.databaseArg(t.Database), t.Name, spec, noLimit)
	}
	if names, err := result[[]string](ctx, c.client, list); err != nil || len(names) > 0 {
		return names, err
	}
	if _, err := c.getDatabase(ctx, t.Database); err != nil {
		return nil, err
	}
	return result[[]string](ctx, c.client, list)
}

// plainValue matches values that mean themselves in the patterns which the
// metastore builds from a partial specification.
var plainValue = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// partialSpec returns the values that the conditions fix, with "" for any, or
// nil if they fix none.
//
// Only equality of text is left to the metastore, which can then return too
// much but never too little. It would order text by its database's collation,
// and tell the number 09 from 9.
func partialSpec(keys catalog.Schema, where []catalog.Condition) []string {
	spec := make([]string, len(keys))
	for _, c := range where {
		i := keys.Index(c.Key)
		if kind := keys[i].Type.Kind; c.Op == catalog.Equal && (kind == catalog.String || kind == catalog.Varchar) && plainValue.MatchString(c.Value) {
			spec[i] = c.Value
		}
	}
	if strings.Join(spec, "") == "" {
		return nil
	}
	return spec
}
