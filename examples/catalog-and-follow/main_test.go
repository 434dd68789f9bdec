package main

import (
	"strings"
	"testing"
)

const want = `database shop exists already
column: user_id bigint
column: action string
column: hr string
rolled back: an action has no user
followed: {2 cart 09}
followed: {2 buy 10}
{"user_id":1,"action":"view","hr":"08"}
{"user_id":2,"action":"cart","hr":"09"}
{"user_id":2,"action":"buy","hr":"10"}
`

func TestOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Fatalf("error %v, output:\n%s", err, &out)
	}
}
