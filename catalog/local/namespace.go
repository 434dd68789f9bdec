package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/rules"
)

// edit is one atomic change to databases and tables. A nil record drops one.
type edit struct {
	Time      time.Time                  `json:"time"`
	Databases map[string]*databaseRecord `json:"databases,omitempty"`
	Tables    map[string]*tableRecord    `json:"tables,omitempty"` // by "db.table"
}

// namespace is the databases and tables after some number of edits. Once
// shared it is never changed.
type namespace struct {
	edits     int
	edited    time.Time // tells the last edit from that of a warehouse made anew
	databases map[string]*databaseRecord
	tables    map[string]*tableRecord
}

func (c *Catalog) edits() history[edit] { return history[edit]{c.fsys, c.metadata("edits")} }

// load returns the current namespace, reading only the edits that are new.
func (c *Catalog) load(ctx context.Context) (*namespace, error) {
	ns, err := c.cached(ctx)
	if err != nil {
		return nil, err
	}
	atLeast := 0
	if ns.edits == 0 {
		if atLeast, err = c.edits().last(ctx); err != nil {
			return nil, err
		}
	}
	for shared := true; ; shared = false {
		e, found, err := c.edits().read(ctx, ns.edits+1)
		switch {
		case err != nil:
			return nil, err
		case !found && ns.edits < atLeast:
			return nil, c.edits().missing(ns.edits + 1)
		case !found:
			c.latest.Store(ns)
			return ns, nil
		case shared:
			ns = &namespace{edits: ns.edits, databases: maps.Clone(ns.databases), tables: maps.Clone(ns.tables)}
		}
		ns.edits, ns.edited = ns.edits+1, e.Time
		apply(ns.databases, e.Databases)
		apply(ns.tables, e.Tables)
	}
}

// cached returns the namespace last loaded if it is still part of the
// warehouse's history, and otherwise the one before the first edit.
func (c *Catalog) cached(ctx context.Context) (*namespace, error) {
	if ns := c.latest.Load(); ns != nil && ns.edits > 0 {
		if e, found, err := c.edits().read(ctx, ns.edits); err != nil || found && e.Time.Equal(ns.edited) {
			return ns, err
		}
	}
	return &namespace{
		databases: map[string]*databaseRecord{rules.DefaultDatabase: {Location: "./"}},
		tables:    map[string]*tableRecord{},
	}, nil
}

func apply[T any](records, changes map[string]*T) {
	for name, record := range changes {
		if record == nil {
			delete(records, name)
		} else {
			records[name] = record
		}
	}
}

// update appends the edit that plan makes for the current namespace, asking
// again whenever another writer got in first. An empty edit is not stored.
func (c *Catalog) update(ctx context.Context, plan func(*namespace) (edit, error)) error {
	for {
		ns, err := c.load(ctx)
		if err != nil {
			return err
		}
		e, err := plan(ns)
		if err != nil || len(e.Databases)+len(e.Tables) == 0 {
			return err
		}
		e.Time = time.Now().UTC()
		if won, err := c.edits().write(ctx, ns.edits+1, e); won || err != nil {
			return err
		}
	}
}

func (ns *namespace) database(name string) (*databaseRecord, error) {
	if record := ns.databases[strings.ToLower(name)]; record != nil {
		return record, nil
	}
	return nil, fmt.Errorf("database %s %w", name, catalog.ErrNotFound)
}

// tableNames returns the sorted, unqualified names of a database's tables.
func (ns *namespace) tableNames(database string) []string {
	var names []string
	for full := range ns.tables {
		if name, ok := strings.CutPrefix(full, strings.ToLower(database)+"."); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
