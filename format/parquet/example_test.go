package parquet_test

import (
	"bytes"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/parquet"
)

// inMemory is a format.File.
type inMemory struct{ *bytes.Reader }

func (inMemory) Name() string { return "clicks.parquet" }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// This writes a file, and reads it as the table is after gaining a column.
func Example() {
	schema, err := catalog.ParseSchema("id int, tags array<string>")
	check(err)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema.Arrow(),
		strings.NewReader(`[{"id": 1, "tags": ["a", "b"]}, {"id": 2}]`))
	check(err)
	defer batch.Release()

	f := parquet.Format{Compression: parquet.Zstd}
	encoder, err := f.NewEncoder(schema, format.Env{})
	check(err)
	defer encoder.Release()
	check(encoder.Write(batch))
	rowGroup, err := encoder.Finish()
	check(err)
	defer rowGroup.Release()

	var file bytes.Buffer
	writer, err := f.NewWriter(&file, schema, format.Env{})
	check(err)
	check(writer.Append(rowGroup))
	check(writer.Close())

	later, err := catalog.ParseSchema("ID bigint, tags array<string>, country string")
	check(err)
	reader, err := f.NewReader(inMemory{bytes.NewReader(file.Bytes())}, format.ReadOptions{Schema: later})
	check(err)
	defer reader.Close()
	rows, err := reader.Read()
	check(err)
	defer rows.Release()
	fmt.Println(rows.Columns())
	// Output: [[1 2] [["a" "b"] (null)] [(null) (null)]]
}
