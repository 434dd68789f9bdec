package main

import (
	"context"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const script = `CREATE TABLE t (name STRING, n INT) STORED AS ORC;
INSERT INTO t VALUES ('李雷', 1), ('Ana', NULL);
SELECT * FROM t`

func runScript(ctx context.Context, t *testing.T, text string, stdout io.Writer, flags ...string) (code int, stderr string) {
	var messages strings.Builder
	code = run(ctx, append(flags, "-warehouse", t.TempDir(), "-"), strings.NewReader(text), stdout, &messages)
	return code, messages.String()
}

func TestOutput(t *testing.T) {
	const lines = `{"name":"李雷","n":1}` + "\n" + `{"name":"Ana","n":null}` + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(script)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ script, flag, want string }{
		{script, "-json", lines},
		{utf16, "-json", lines},
		{script, "-json=false", `+------+------+
| name | n    |
+------+------+
| 李雷 | 1    |
| Ana  | NULL |
+------+------+
`},
	} {
		var out strings.Builder
		if code, stderr := runScript(t.Context(), t, c.script, &out, c.flag); code != 0 || out.String() != c.want || !strings.Contains(stderr, "INSERT") {
			t.Errorf("%s: exit %d, with\n%s\nand\n%s", c.flag, code, &out, stderr)
		}
	}
}

func TestErrorsExitNonZero(t *testing.T) {
	var out strings.Builder
	if code, stderr := runScript(t.Context(), t, script+";\nSELECT x FROM t", &out); code != 1 || out.Len() > 0 || !strings.Contains(stderr, "line 4, column 8") {
		t.Errorf("exit %d, with %q and %q", code, &out, stderr)
	}
	if code, _ := runScript(t.Context(), t, script, &out, "-hive-conf", t.TempDir()); code != 2 {
		t.Errorf("two catalogs: exit %d", code)
	}
}

// interrupter cancels, as a signal does, once it has been shown a row.
type interrupter struct{ cancel func() }

func (i interrupter) Write(text []byte) (int, error) {
	if strings.Contains(string(text), "Ana") {
		i.cancel()
	}
	return len(text), nil
}

func TestAnEndlessQueryPrintsAsItGoesAndStopsCleanly(t *testing.T) {
	for _, flag := range []string{"-json", "-json=false"} {
		ctx, cancel := context.WithCancel(t.Context())
		if code, stderr := runScript(ctx, t, script+" /*+ OPTIONS('streaming-source.enable' = 'true') */", interrupter{cancel}, flag); code != 0 {
			t.Errorf("%s: exit %d: %s", flag, code, stderr)
		}
	}
}
