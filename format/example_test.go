package format_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
	"github.com/hivepipe/hivepipe/format/text"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// Any message format feeds any file format: messages become a batch, the batch
// a block, and the block a file.
func Example() {
	var (
		from format.MessageFormat = json.Format{}
		to   format.FileFormat    = text.Format{FieldDelimiter: "|"}
	)
	schema, env := catalog.MustParseSchema("id int, url string"), format.Env{}

	decoder := must(from.NewDecoder(schema, env))
	defer decoder.Release()
	for _, msg := range []string{`{"id": 1, "url": "/a"}`, `{"id": "two"}`, `{"id": 3}`} {
		_, err := decoder.Decode(context.Background(), []byte(msg))
		if bad, ok := errors.AsType[*format.RecordError](err); ok {
			fmt.Println("a message has a bad", bad.Field)
		} else if err != nil {
			log.Fatal(err)
		}
	}
	batch := decoder.Flush()
	defer batch.Release()

	encoder := must(to.NewEncoder(schema, env))
	defer encoder.Release()
	if err := encoder.Write(batch); err != nil {
		log.Fatal(err)
	}
	block := must(encoder.Finish())
	defer block.Release()

	var file bytes.Buffer
	w := must(to.NewWriter(&file, schema, env))
	if err := errors.Join(w.Append(block), w.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Print(&file)
	// Output:
	// a message has a bad id
	// 1|/a
	// 3|\N
}
