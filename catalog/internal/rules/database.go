package rules

import (
	"context"
	"fmt"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/storage"
)

// CloneDatabase returns a copy that shares nothing with db.
func CloneDatabase(db catalog.Database) catalog.Database {
	db.Properties = cloneProperties(db.Properties)
	return db
}

// NewDatabase returns db as it is to be stored.
func NewDatabase(db catalog.Database) (catalog.Database, error) {
	return finishDatabase(CloneDatabase(db), catalog.Database{})
}

// AlterDatabase returns what change makes of old, as it is to be stored.
func AlterDatabase(old catalog.Database, change func(*catalog.Database) error) (next catalog.Database, changed bool, err error) {
	return alter(old, CloneDatabase, change, func(db catalog.Database) (catalog.Database, error) {
		return finishDatabase(db, old)
	})
}

// DropDatabase returns an error if the database must stay.
func DropDatabase(name string) error {
	var p problems
	if strings.EqualFold(name, DefaultDatabase) {
		p.add("the default database cannot be dropped")
	}
	return p.err()
}

// NotEmpty returns the error of dropping a database that has this table.
func NotEmpty(table string) error {
	return fmt.Errorf("%w: it has the table %s", catalog.ErrNotEmpty, table)
}

// RemoveIfEmpty tidies away the directory of a database that is dropped. One
// that cannot be removed does no harm, and does not undo the drop.
func RemoveIfEmpty(ctx context.Context, fsys storage.FS, dir string) {
	if left, err := fsys.List(ctx, dir); err == nil && len(left) == 0 {
		_ = fsys.RemoveAll(ctx, dir)
	}
}

func finishDatabase(db, old catalog.Database) (catalog.Database, error) {
	var p problems
	db.Name = strings.ToLower(db.Name)
	if old.Name == "" {
		p.checkName("database", db.Name)
	} else if db.Name != old.Name {
		p.add("a database cannot be renamed")
	}
	if db.Location == "" {
		db.Location = old.Location
	}
	p.checkText("the comment", db.Comment)
	p.checkLocation(db.Location, old.Location)
	p.checkProperties(db.Properties, old.Properties)
	return db, p.err()
}
