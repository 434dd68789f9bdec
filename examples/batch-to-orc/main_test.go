package main

import (
	"strings"
	"testing"
)

const want = `{"id":"m2","name":"Ana","dt":"19"}
{"id":"m4","name":"Noor","dt":"30"}
{"id":"m3","name":"Omar","dt":"42"}
`

func TestOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Fatalf("error %v, output:\n%s", err, &out)
	}
}
