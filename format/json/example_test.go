package json_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
)

func Example() {
	schema, err := catalog.ParseSchema("userid bigint, tags array<string>")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := json.Format{}.NewDecoder(schema, format.Env{})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Release()

	for _, msg := range []string{`{"userId":1,"tags":["new"]}`, `{"userId":"abc"}`, `{"userId":"3"}`} {
		if _, err := decoder.Decode(context.Background(), []byte(msg)); err != nil {
			fmt.Println(err)
		}
	}
	batch := decoder.Flush()
	defer batch.Release()
	fmt.Println(batch.Column(0), batch.Column(1))
	// Output:
	// field userid: "abc" is not a valid bigint
	// [1 3] [["new"] (null)]
}
