package parquet_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func decimal(unscaled int64) decimal128.Num { return decimal128.FromI64(unscaled) }
