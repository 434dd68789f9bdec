package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestQuickstartRunsTwiceOnOneWarehouse(t *testing.T) {
	warehouse := t.TempDir()
	for runs := 1; runs <= 2; runs++ {
		var out strings.Builder
		if err := run(t.Context(), warehouse, &out); err != nil {
			t.Fatal(err)
		}
		if got := out.String(); !strings.Contains(got, fmt.Sprintf("\n%d rows in ", runs*events)) || strings.Count(got, "complete:") < 3 {
			t.Fatalf("run %d printed:\n%s", runs, got)
		}
	}
}
