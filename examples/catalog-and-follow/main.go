// Catalog-and-follow manages a database and a table, writes the table in
// transactions, and follows it as partitions arrive.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/table"
)

type action struct {
	UserID     int64
	Action, Hr string
}

func main() {
	warehouse, err := os.MkdirTemp("", "hivepipe-example-")
	if err == nil {
		err = errors.Join(run(context.Background(), warehouse, os.Stdout), os.RemoveAll(warehouse))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, warehouse string, out io.Writer) error {
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	if err := create(ctx, cat, out); err != nil {
		return err
	}
	if err := errors.Join(
		write(ctx, cat, action{1, "view", "08"}, action{2, "cart", "09"}),
		write(ctx, cat, action{3, "view", "09"}, action{0, "nobody's", "09"}),
	); err != nil {
		fmt.Fprintln(out, "rolled back:", err)
	}

	// Start at the newest partition, and go on with whatever the table gains.
	actions := table.Source{Catalog: cat, Table: "shop.actions", Follow: true, Latest: true, Interval: 20 * time.Millisecond}
	for row, err := range hivepipe.Rows[action](ctx, hivepipe.From(actions)) {
		if err != nil {
			return err
		}
		if fmt.Fprintln(out, "followed:", row); row.Action == "buy" {
			break
		}
		if err := write(ctx, cat, action{row.UserID, "buy", "10"}); err != nil {
			return err
		}
	}

	// Read it all once, with up to 64 files open at a time.
	return hivepipe.From(table.Source{Catalog: cat, Table: "shop.actions", Parallelism: 64}).Print(ctx, out)
}

func create(ctx context.Context, cat catalog.Catalog, out io.Writer) error {
	shop := catalog.Database{Name: "shop", Comment: "Shop analytics", Properties: map[string]string{"owner": "data-eng"}}
	for range 2 {
		if err := cat.CreateDatabase(ctx, shop); errors.Is(err, catalog.ErrExists) {
			fmt.Fprintln(out, "database shop exists already")
		} else if err != nil {
			return err
		}
	}
	if err := cat.CreateTable(ctx, catalog.Table{
		Name:          "shop.actions",
		Columns:       catalog.MustParseSchema("user_id bigint, action string"),
		PartitionKeys: catalog.MustParseSchema("hr string"),
		Format:        catalog.ORC(),
		Properties:    map[string]string{"orc.compress": "SNAPPY"},
	}); err != nil {
		return err
	}
	actions, err := cat.Table(ctx, "shop.actions")
	for _, column := range actions.Schema() {
		fmt.Fprintln(out, "column:", column.Name, column.Type)
	}
	return err
}

// write adds all of the actions to the table, or none.
func write(ctx context.Context, cat catalog.Catalog, actions ...action) error {
	tx := hivepipe.Begin()
	defer tx.Rollback(ctx) // does nothing after Commit
	for _, a := range actions {
		if a.UserID == 0 {
			return errors.New("an action has no user")
		}
		if err := tx.Write(ctx, hivepipe.From(source.Slice([]action{a})).Into(cat, "shop.actions")); err != nil {
			return err
		}
	}
	return tx.Commit(ctx)
}
