package local

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/rules"
	"github.com/hivepipe/hivepipe/storage"
)

// CreateDatabase implements [catalog.Catalog].
func (c *Catalog) CreateDatabase(ctx context.Context, db catalog.Database) error {
	return rules.Fail("create database", db.Name, c.update(ctx, func(ns *namespace) (edit, error) {
		db, err := rules.NewDatabase(db)
		if err != nil {
			return edit{}, err
		}
		if ns.databases[db.Name] != nil {
			return edit{}, catalog.ErrExists
		}
		if db.Location == "" {
			db.Location = storage.Join(c.warehouse, db.Name+".db")
		}
		return edit{Databases: map[string]*databaseRecord{db.Name: c.encodeDatabase(db)}}, c.fsys.MkdirAll(ctx, db.Location)
	}))
}

// Database implements [catalog.Catalog].
func (c *Catalog) Database(ctx context.Context, name string) (db catalog.Database, err error) {
	ns, err := c.load(ctx)
	if err == nil {
		db, err = c.findDatabase(ns, name)
	}
	return db, rules.Fail("get database", name, err)
}

func (c *Catalog) findDatabase(ns *namespace, name string) (catalog.Database, error) {
	record, err := ns.database(name)
	if err != nil {
		return catalog.Database{}, err
	}
	return c.decodeDatabase(strings.ToLower(name), record), nil
}

// Databases implements [catalog.Catalog].
func (c *Catalog) Databases(ctx context.Context) ([]string, error) {
	ns, err := c.load(ctx)
	if err != nil {
		return nil, rules.Fail("list", "databases", err)
	}
	return slices.Sorted(maps.Keys(ns.databases)), nil
}

// AlterDatabase implements [catalog.Catalog].
func (c *Catalog) AlterDatabase(ctx context.Context, name string, change func(*catalog.Database) error) error {
	return rules.Fail("alter database", name, c.update(ctx, func(ns *namespace) (edit, error) {
		old, err := c.findDatabase(ns, name)
		if err != nil {
			return edit{}, err
		}
		db, changed, err := rules.AlterDatabase(old, change)
		if !changed {
			return edit{}, err
		}
		return edit{Databases: map[string]*databaseRecord{db.Name: c.encodeDatabase(db)}}, nil
	}))
}

// DropDatabase implements [catalog.Catalog]. The database's directory goes
// only if nothing is left in it, such as an external table's data.
func (c *Catalog) DropDatabase(ctx context.Context, name string, cascade bool) error {
	return rules.Fail("drop database", name, c.dropDatabase(ctx, name, cascade))
}

func (c *Catalog) dropDatabase(ctx context.Context, name string, cascade bool) error {
	if err := rules.DropDatabase(name); err != nil {
		return err
	}
	var db catalog.Database
	var dropped []table
	err := c.update(ctx, func(ns *namespace) (e edit, err error) {
		if db, err = c.findDatabase(ns, name); err != nil {
			return e, err
		}
		e = edit{Databases: map[string]*databaseRecord{db.Name: nil}, Tables: map[string]*tableRecord{}}
		dropped = nil
		for _, tableName := range ns.tableNames(db.Name) {
			t, err := c.findTable(ns, db.Name+"."+tableName)
			if err != nil {
				return e, err
			}
			if !cascade {
				return e, rules.NotEmpty(t.Name)
			}
			e.Tables[t.FullName()], dropped = nil, append(dropped, t)
		}
		return e, nil
	})
	if err == nil {
		err = c.purge(ctx, dropped...)
	}
	if err == nil {
		rules.RemoveIfEmpty(ctx, c.fsys, db.Location)
	}
	return err
}
