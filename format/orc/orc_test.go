package orc_test

import (
	"cmp"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/formattest"
	"github.com/hivepipe/hivepipe/format/orc"
)

func TestConformance(t *testing.T) {
	for _, f := range []orc.Format{
		{},
		{Compression: orc.None, RowIndexStride: 1000},
		{Compression: orc.Snappy, ChunkSize: 100, RowIndexStride: 1001},
		{Compression: orc.LZ4, NoRowIndex: true, NoDictionary: true},
		{Compression: orc.Zstd, ChunkSize: 4096, TimestampPruning: true},
	} {
		t.Run(string(cmp.Or(f.Compression, "default")), func(t *testing.T) {
			formattest.Run(t, f, formattest.Options{Unions: true, Seeds: 6})
		})
	}
}

func decimal(unscaled int64) decimal128.Num { return decimal128.FromI64(unscaled) }

// portable keeps times where every reader's own types can hold them: within
// the range of Arrow's nanoseconds, and clear of the changes of Java's zones.
func portable(_ catalog.Type, value any) any {
	const span, day = 80 * 365, 24 * 60 * 60
	switch v := value.(type) {
	case arrow.Date32:
		return (v%span+span)%span - 15*365
	case catalog.DateTime:
		v.Sec = ((v.Sec/day%span+span)%span-15*365)*day + 12*3600 + v.Sec%3600
		if v.Sec < 0 && v.Nsec < 1e6 { // which ORC 1.1 and 1.3 misread
			v.Nsec = 0
		}
		return v
	}
	return value
}
