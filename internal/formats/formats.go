// Package formats picks the file format that a table or partition is stored in.
package formats

import (
	"errors"
	"fmt"
	"maps"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/orc"
	"github.com/hivepipe/hivepipe/format/parquet"
	"github.com/hivepipe/hivepipe/format/text"
)

// For returns the file format for stored, set up from its SerDe's properties
// and the table's, which win as they do in Hive. A format that hivepipe lacks
// gives errors.ErrUnsupported.
func For(stored catalog.Format, tableProperties map[string]string) (format.FileFormat, error) {
	properties := map[string]string{}
	maps.Copy(properties, stored.Properties)
	maps.Copy(properties, tableProperties)
	switch {
	case stored.Is(catalog.Parquet()):
		return parquet.ParseOptions(properties)
	case stored.Is(catalog.ORC()):
		return orc.ParseOptions(properties)
	case stored.Is(catalog.Text()):
		return text.ParseOptions(properties)
	}
	return nil, fmt.Errorf("%w: files with SerDe %q and input format %q; use a table stored as PARQUET, ORC or TEXTFILE",
		errors.ErrUnsupported, stored.SerDe, stored.InputFormat)
}
