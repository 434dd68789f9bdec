// Batch-to-orc fills a text table from rows in memory, and filters that into an
// external, partitioned ORC table. A sqldb.Source in the place of either source
// does the same from a database query.
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/table"
	"github.com/hivepipe/hivepipe/transform"
)

type member struct {
	ID, Name string
	Age      int32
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
	commas := catalog.Text()
	commas.Properties = map[string]string{"field.delim": ","}
	if err := errors.Join(
		cat.CreateDatabase(ctx, catalog.Database{Name: "club"}),
		cat.CreateTable(ctx, catalog.Table{
			Name: "club.members", Columns: catalog.MustParseSchema("id string, name string, age int"), Format: commas,
		}),
		cat.CreateTable(ctx, catalog.Table{
			Name: "adults", Columns: catalog.MustParseSchema("id string, name string"),
			PartitionKeys: catalog.MustParseSchema("dt string"), Format: catalog.ORC(), External: true,
		}),
	); err != nil {
		return err
	}

	members := []member{{"m1", "李雷", 17}, {"m2", "Ana", 19}, {"m3", "Omar", 42}}
	if err := hivepipe.From(source.Slice(members)).Into(cat, "club.members").Run(ctx); err != nil {
		return err
	}

	// Each run is one transaction. The age is cast to the partition key's type.
	for _, from := range []source.Source{
		table.Source{Catalog: cat, Table: "club.members"},
		source.Slice([]member{{"m4", "Noor", 30}, {"m5", "Kit", 12}}),
	} {
		err := hivepipe.From(from).
			Where(transform.Col("age").Gt(18)).
			Transform(transform.Rename(map[string]string{"age": "dt"})).
			Into(cat, "adults").
			Run(ctx)
		if err != nil {
			return err
		}
	}
	return hivepipe.From(table.Source{Catalog: cat, Table: "adults"}).Print(ctx, out)
}
