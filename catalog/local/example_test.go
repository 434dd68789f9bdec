package local_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func Example() {
	ctx := context.Background()
	cat, err := local.New(ctx, memory.New(), "/warehouse") // or local.Open("./warehouse")
	if err != nil {
		log.Fatal(err)
	}
	if err := cat.CreateDatabase(ctx, catalog.Database{Name: "web"}); err != nil {
		log.Fatal(err)
	}
	err = cat.CreateTable(ctx, catalog.Table{
		Name:          "web.clicks",
		Columns:       catalog.MustParseSchema("url string, ts timestamp"),
		PartitionKeys: catalog.MustParseSchema("dt date, hr int"),
		Format:        catalog.Parquet(),
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, hour := range []string{"8", "9", "10"} {
		if err := cat.AddPartitions(ctx, "web.clicks", catalog.Partition{Values: []string{"2024-03-01", hour}}); err != nil {
			log.Fatal(err)
		}
	}

	after8 := catalog.Filter{Where: []catalog.Condition{{Key: "hr", Op: catalog.Greater, Value: "8"}}}
	for p, err := range cat.Partitions(ctx, "web.clicks", after8) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(p.Location)
	}
	// Output:
	// /warehouse/web.db/clicks/dt=2024-03-01/hr=10
	// /warehouse/web.db/clicks/dt=2024-03-01/hr=9
}
