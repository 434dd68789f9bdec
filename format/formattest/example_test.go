package formattest_test

import (
	"fmt"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/formattest"
)

func Example() {
	schema := catalog.MustParseSchema("id int, tags map<string,int>")
	batch := formattest.Batch(nil, schema, [][]any{
		{1, []formattest.Entry{{Key: "a", Value: 2}}},
		{2, nil},
	})
	defer batch.Release()
	fmt.Println(formattest.Rows(schema, batch))
	// Output: [[1 [{a 2}]] [2 <nil>]]
}
