package main

import (
	"strings"
	"testing"
)

const want = `left join: false
{"userid":"u1","area":"north","plan":"gold"}
{"userid":"u2","area":"east","plan":"basic"}
left join: true
{"userid":"u1","area":"north","plan":"gold"}
{"userid":"u9","area":"south","plan":null}
{"userid":"u2","area":"east","plan":"basic"}
`

func TestOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Fatalf("error %v, output:\n%s", err, &out)
	}
}
