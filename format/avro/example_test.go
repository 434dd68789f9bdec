package avro_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/avro"
)

func Example() {
	schema, err := catalog.ParseSchema("name string, userid bigint")
	if err != nil {
		log.Fatal(err)
	}
	// For Confluent's framing, set Registry in place of Schema.
	f := avro.Format{Schema: `{"type": "record", "name": "User", "fields": [
		{"name": "userId", "type": "int"}, {"name": "name", "type": "string"}]}`}
	decoder, err := f.NewDecoder(schema, format.Env{})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Release()

	if _, err := decoder.Decode(context.Background(), []byte("\x54\x06Ada")); err != nil {
		fmt.Println(err)
	}
	batch := decoder.Flush()
	defer batch.Release()
	fmt.Println(batch.Column(0), batch.Column(1))
	// Output: ["Ada"] [42]
}
