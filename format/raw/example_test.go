package raw_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/raw"
)

func Example() {
	schema, err := catalog.ParseSchema("line string")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := raw.Format{}.NewDecoder(schema, format.Env{})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Release()

	if _, err := decoder.Decode(context.Background(), []byte("GET /index.html 200")); err != nil {
		fmt.Println(err)
	}
	batch := decoder.Flush()
	defer batch.Release()
	fmt.Println(batch.Columns())
	// Output: [["GET /index.html 200"]]
}
