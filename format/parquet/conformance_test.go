package parquet_test

import (
	"testing"

	"github.com/hivepipe/hivepipe/format/formattest"
	"github.com/hivepipe/hivepipe/format/parquet"
)

func TestConformance(t *testing.T) {
	formattest.Run(t, parquet.Format{}, formattest.Options{Seeds: 60})
}
