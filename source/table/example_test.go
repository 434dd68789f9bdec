package table_test

import (
	"context"
	"log"
	"os"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/table"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	cat, err := local.New(ctx, memory.New(), "/warehouse")
	check(err)
	check(cat.CreateTable(ctx, catalog.Table{
		Name: "rates", Columns: catalog.MustParseSchema("rate double"), PartitionKeys: catalog.MustParseSchema("dt date"), Format: catalog.ORC(),
	}))
	rates := []struct {
		Rate float64
		Dt   string
	}{{1.08, "2024-03-01"}, {1.09, "2024-03-02"}}
	check(hivepipe.From(source.Slice(rates)).Into(cat, "rates").Run(ctx))

	check(hivepipe.From(table.Source{Catalog: cat, Table: "rates", Latest: true}).Print(ctx, os.Stdout))
	// Output: {"rate":1.09,"dt":"2024-03-02"}
}
