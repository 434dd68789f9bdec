package catalog_test

import (
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
)

func ExampleParseType() {
	t, err := catalog.ParseType("ARRAY<ROW<`id` BIGINT NOT NULL, price DECIMAL(10, 2)>>")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t)
	// Output: array<struct<id:bigint,price:decimal(10,2)>>
}

func ExampleGeneric_Table() {
	t, err := catalog.Generic{
		Name:    "web.clicks_in",
		Columns: []catalog.GenericColumn{{Name: "userId", Type: "BIGINT"}},
		Options: map[string]string{"connector": "kafka", "topic": "clicks", "format": "json"},
	}.Table()
	if err != nil {
		log.Fatal(err)
	}
	// Pass t to CreateTable, and Flink can read the topic through it.
	fmt.Println(t.IsGeneric(), t.Properties["flink.schema.0.name"], t.Properties["flink.topic"])
	// Output: true userId clicks
}
