package rules

import (
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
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
	p.checkLocation(db.Location)
	p.checkProperties(db.Properties, old.Properties)
	return db, p.err()
}
