package transform

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
	"github.com/hivepipe/hivepipe/internal/literal"
)

// testEnv is eight hours east of Greenwich, and fails the test if memory leaks.
func testEnv(t testing.TB) Env {
	mem := memory.NewCheckedAllocator(memory.NewGoAllocator())
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return Env{
		Env: format.Env{Zone: time.FixedZone("CST", 8*3600), Allocator: mem},
		Now: func() time.Time { return time.Date(2024, 3, 1, 16, 30, 0, 123456789, time.UTC) },
	}
}

// batchOf decodes a JSON object for each row. The batch is a slice, so that
// its arrays have offsets.
func batchOf(t testing.TB, env Env, schema catalog.Schema, rows ...string) arrow.RecordBatch {
	t.Helper()
	decoder, err := json.Format{}.NewDecoder(schema, env.Env)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Release()
	first := "{}"
	if len(rows) > 0 {
		first = rows[len(rows)-1]
	}
	for _, row := range append([]string{first}, rows...) {
		if _, err := decoder.Decode(t.Context(), []byte(row)); err != nil {
			t.Fatal(err)
		}
	}
	whole := decoder.Flush()
	defer whole.Release()
	batch := whole.NewSlice(1, whole.NumRows())
	t.Cleanup(batch.Release)
	return batch
}

func open(t testing.TB, tr Transform, schema catalog.Schema, env Env) Step {
	t.Helper()
	step, err := tr.Open(t.Context(), schema, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := step.Close(); err != nil {
			t.Error(err)
		}
	})
	return step
}

// apply returns the rows that step makes, with | between the values and ; between the rows.
func apply(t testing.TB, step Step, batch arrow.RecordBatch) (string, error) {
	t.Helper()
	out, err := step.Apply(t.Context(), batch)
	if err != nil {
		return "", err
	}
	defer out.Release()
	if !out.Schema().Equal(step.Schema().Arrow()) {
		t.Errorf("got a batch of %s, want %s", out.Schema(), step.Schema())
	}
	var text []byte
	for i := range int(out.NumRows()) {
		for k, c := range step.Schema() {
			switch {
			case k > 0:
				text = append(text, '|')
			case i > 0:
				text = append(text, ';')
			}
			text = literal.Append(text, c.Type, out.Column(k), i)
		}
	}
	return string(text), nil
}

// run applies a transform to some rows, and returns its schema and what [apply] does.
func run(t *testing.T, tr Transform, schema string, rows ...string) (catalog.Schema, string, error) {
	t.Helper()
	var in catalog.Schema
	if schema != "" {
		in = catalog.MustParseSchema(schema)
	}
	env := testEnv(t)
	step, err := tr.Open(t.Context(), in, env)
	if err != nil {
		return nil, "", err
	}
	defer step.Close()
	text, err := apply(t, step, batchOf(t, env, in, rows...))
	return step.Schema(), text, err
}

func typeOf(text string) catalog.Type { return catalog.MustParseSchema("c " + text)[0].Type }

func as(typ string, value any) Expr { return Lit(value).Cast(typeOf(typ)) }
