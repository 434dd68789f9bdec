package encode

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/formattest"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
)

func TestDictionaryLeavesTheStatisticsOfRowGroupsAlone(t *testing.T) {
	const count = 5500
	schema := catalog.MustParseSchema("s string")
	for name, value := range map[string]func(i int) any{
		"kept":             func(i int) any { return fmt.Sprint(i / 70) },
		"given up at once": func(i int) any { return fmt.Sprint(i) },
		"given up at last": func(i int) any { return fmt.Sprint(max(i, 600)) },
		"groups of NULLs":  func(i int) any { return []any{fmt.Sprint(i / 70), nil}[i/1000%2] },
		"unlike in UTF-16": func(i int) any { return []string{"a", "😀", []string{"b", "（"}[i/1000%2]}[i%3] },
	} {
		rows := make([][]any, count)
		for i := range rows {
			rows[i] = []any{value(i)}
		}
		batch := formattest.Batch(nil, schema, rows)
		index := func(dictionary bool) []byte {
			e := New(Config{Schema: schema, Stride: 1000, Dictionary: dictionary, Allocator: memory.DefaultAllocator})
			defer e.Release()
			e.Write(batch)
			e.begin()
			defer e.end()
			c := e.columns[1]
			c.endGroup(e)
			c.values.close(e)
			return c.summarize(e, nil, new(meta.Stats), new([]labelled)) // without the streams, whose positions differ
		}
		if got, want := index(true), index(false); !bytes.Equal(got, want) {
			t.Errorf("%s: the row index is %q, want %q", name, got, want)
		}
		batch.Release()
	}
}
