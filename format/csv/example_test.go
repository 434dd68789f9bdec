package csv_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/csv"
)

func Example() {
	schema, err := catalog.ParseSchema("id int, tags array<string>")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := csv.Format{Delimiter: '|'}.NewDecoder(schema, format.Env{})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Release()

	if _, err := decoder.Decode(context.Background(), []byte("7|new;sale")); err != nil {
		fmt.Println(err)
	}
	batch := decoder.Flush()
	defer batch.Release()
	fmt.Println(batch.Columns())
	// Output: [[7] [["new" "sale"]]]
}
