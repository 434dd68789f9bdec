package orc_test

import (
	"cmp"
	"testing"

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
			formattest.Run(t, f, formattest.Options{Unions: true, Seeds: 10})
		})
	}
}
