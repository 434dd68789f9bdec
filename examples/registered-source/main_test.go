package main

import (
	"strings"
	"testing"
)

const want = `ana visited /home
omar visited /search?q=a,b
`

func TestOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Fatalf("error %v, output:\n%s", err, &out)
	}
}
