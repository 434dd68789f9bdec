package sink_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx := context.Background()
	cat := must(local.New(ctx, memory.New(), "/warehouse"))
	must(0, cat.CreateTable(ctx, catalog.Table{
		Name: "visits", Columns: catalog.MustParseSchema("url string"), PartitionKeys: catalog.MustParseSchema("country string"),
		Format: catalog.Parquet(),
	}))
	writer := must(must(commit.Open(ctx, cat, "visits", commit.Options{})).Begin(ctx))
	defer writer.Close(ctx)
	out := must(sink.New(ctx, writer, sink.Options{}))
	defer out.Close()

	rows, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, out.Schema().Arrow(), strings.NewReader(
		`[{"url":"/a","country":"se"}, {"url":"/b","country":"pt"}, {"url":"/c","country":"se"}]`))
	must(0, err)
	defer rows.Release()
	must(0, out.Write(rows))

	files := must(out.Flush())
	must(writer.Commit(ctx, commit.Checkpoint{Files: files}))
	must(writer.Finish(ctx, nil))
	for _, f := range files {
		fmt.Println(f.Partition, f.Rows)
	}
	// Output:
	// [pt] 1
	// [se] 2
}
