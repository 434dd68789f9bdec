package hive_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/hive"
)

func Example() {
	uri, stop := hive.StartFake() // stands in for a metastore in this package's tests
	defer stop()

	ctx := context.Background()
	cat, err := hive.Open(ctx, hive.Config{URIs: []string{uri}}) // or hive.Config{ConfDir: "/etc/hive/conf"}
	if err != nil {
		log.Fatal(err)
	}
	defer cat.Close()

	err = cat.CreateTable(ctx, catalog.Table{
		Name:          "Clicks",
		Columns:       catalog.MustParseSchema("url string, ts timestamp"),
		PartitionKeys: catalog.MustParseSchema("dt string"),
		Format:        catalog.ORC(),
	})
	if err != nil {
		log.Fatal(err)
	}
	table, err := cat.Table(ctx, "clicks")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table.FullName(), "has", table.Schema())
	// Output: default.clicks has url string, ts timestamp, dt string
}
