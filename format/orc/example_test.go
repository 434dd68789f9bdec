package orc_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/orc"
)

func Example() {
	must := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "orc")
	must(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "cities.orc")

	schema := arrow.NewSchema([]arrow.Field{
		{Name: "city", Type: arrow.BinaryTypes.String},
		{Name: "people", Type: arrow.PrimitiveTypes.Int64},
		{Name: "counted", Type: arrow.FixedWidthTypes.Timestamp_s},
	}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	builder.Field(0).(*array.StringBuilder).AppendValues([]string{"Lagos", "Lima"}, nil)
	builder.Field(1).(*array.Int64Builder).AppendValues([]int64{16_500_000, 11_200_000}, nil)
	builder.Field(2).(*array.TimestampBuilder).AppendValues([]arrow.Timestamp{1_700_000_000, 1_710_000_000}, nil)
	batch := builder.NewRecordBatch()
	defer batch.Release()

	file, err := os.Create(path)
	must(err)
	w, err := orc.Format{Compression: orc.Snappy}.CreateArrow(file, schema)
	must(err)
	must(w.Write(batch))
	must(w.Close())
	must(file.Close())

	r, err := orc.Open(path, format.ReadOptions{})
	must(err)
	defer r.Close()
	fmt.Println(r.Rows(), "rows of", r.Schema())
	for batch, err := range r.Batches() {
		must(err)
		fmt.Println(batch.Column(0), batch.Column(1), batch.Column(2).(*catalog.TimestampArray).Values())
	}
	// Output:
	// 2 rows of city string, people bigint, counted timestamp
	// ["Lagos" "Lima"] [16500000 11200000] [2023-11-14 22:13:20 2024-03-09 16:00:00]
}
