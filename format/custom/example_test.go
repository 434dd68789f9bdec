package custom_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/custom"
)

func ExampleFunc() {
	pairs := custom.Func(func(_ context.Context, msg []byte, rows *custom.Rows) error {
		row := rows.Add()
		for pair := range bytes.FieldsSeq(msg) {
			key, value, ok := bytes.Cut(pair, []byte("="))
			if !ok {
				return fmt.Errorf("%q is not key=value", pair)
			}
			row.SetBytes(string(key), value)
		}
		return nil
	})

	schema, err := catalog.ParseSchema("path string, status int")
	if err != nil {
		log.Fatal(err)
	}
	decoder, err := pairs.NewDecoder(schema, format.Env{})
	if err != nil {
		log.Fatal(err)
	}
	defer decoder.Release()

	for _, msg := range []string{"path=/ status=200", "status=ok", "oops", "path=/cart"} {
		if _, err := decoder.Decode(context.Background(), []byte(msg)); err != nil {
			fmt.Println(err)
		}
	}
	batch := decoder.Flush()
	defer batch.Release()
	fmt.Println(batch.Columns())
	// Output:
	// field status: "ok" is not a valid int
	// "oops" is not key=value
	// [["/" "/cart"] [200 (null)]]
}
