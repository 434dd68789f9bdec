package literal

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
)

// AppendRow spells row i of a batch as a JSON object, NULLs included.
func AppendRow(dst []byte, schema catalog.Schema, batch arrow.RecordBatch, i int) []byte {
	dst = append(dst, '{')
	for c, column := range schema {
		if c > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendQuoted(dst, column.Name), ':')
		dst = AppendJSON(dst, column.Type, batch.Column(c), i)
	}
	return append(dst, '}')
}
