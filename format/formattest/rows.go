package formattest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
)

// Entry is a key and value of a map.
type Entry = column.Entry

// Rows copies batches into Go values. A value is nil for NULL, or else by kind
// a bool, int8, int16, int32, int64, float32, float64, decimal128.Num, string,
// []byte, arrow.Date32 or catalog.DateTime. An array or struct is a []any, as
// is a union (its tag and then every alternative), and a map is an []Entry.
func Rows(schema catalog.Schema, batches ...arrow.RecordBatch) (rows [][]any) {
	for _, batch := range batches {
		rows = append(rows, column.Rows(schema, batch)...)
	}
	return rows
}

// Batch is the reverse of [Rows]. A nil mem means the shared pool.
func Batch(mem memory.Allocator, schema catalog.Schema, rows [][]any) arrow.RecordBatch {
	b := column.NewBatch(mem, schema)
	for _, row := range rows {
		for i, v := range row {
			b.Columns[i].AppendValue(v)
		}
	}
	return b.NewRecord()
}

// Equal fails the test at the first difference. NaN equals NaN, and the two zeros differ.
func Equal(t testing.TB, got, want [][]any) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if len(got[i]) != len(want[i]) {
			t.Fatalf("row %d has %d columns, want %d", i, len(got[i]), len(want[i]))
		}
		for k := range want[i] {
			if !same(got[i][k], want[i][k]) {
				t.Fatalf("row %d, column %d:\n got %#v\nwant %#v", i, k, got[i][k], want[i][k])
			}
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func same(a, b any) bool {
	switch a := a.(type) {
	case float32:
		b, ok := b.(float32)
		return ok && same(float64(a), float64(b))
	case float64:
		b, ok := b.(float64)
		return ok && (math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b))
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, same)
	case []Entry:
		b, ok := b.([]Entry)
		return ok && slices.EqualFunc(a, b, func(x, y Entry) bool { return same(x.Key, y.Key) && same(x.Value, y.Value) })
	}
	return a == b
}

// File returns a file that holds data.
func File(name string, data []byte) format.File { return memoryFile{bytes.NewReader(data), name} }

type memoryFile struct {
	*bytes.Reader
	name string
}

func (f memoryFile) Name() string { return f.name }

// Write returns a file that has one block for each list of rows.
func Write(t testing.TB, f format.FileFormat, schema catalog.Schema, env format.Env, blocks ...[][]any) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, write(&out, f, schema, env, blocks))
	return out.Bytes()
}

func write(out io.Writer, f format.FileFormat, schema catalog.Schema, env format.Env, blocks [][][]any) error {
	w, err := f.NewWriter(out, schema, env)
	if err != nil {
		return err
	}
	encoder, err := f.NewEncoder(schema, env)
	if err != nil {
		return err
	}
	defer encoder.Release()
	for _, rows := range blocks {
		batch := Batch(env.Allocator, schema, rows)
		err := encoder.Write(batch)
		batch.Release()
		if err != nil {
			return err
		}
		block, err := encoder.Finish()
		if err != nil {
			return err
		}
		_ = w.Append(block) // Close must report any failure
		block.Release()
	}
	return w.Close()
}

// Read returns a file's rows and their schema, or those before an error.
func Read(f format.FileFormat, file format.File, opts format.ReadOptions) (rows [][]any, schema catalog.Schema, err error) {
	r, err := f.NewReader(file, opts)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	schema = r.Schema()
	for want := schema.Arrow(); ; {
		batch, err := r.Read()
		if err == io.EOF { //nolint:errorlint // the end must be a bare io.EOF
			return rows, schema, nil
		} else if err != nil {
			return rows, schema, err
		}
		if batch.NumRows() == 0 || !batch.Schema().Equal(want) {
			defer batch.Release()
			return rows, schema, fmt.Errorf("formattest: a batch has %d rows of %s; want some of %s", batch.NumRows(), batch.Schema(), want)
		}
		rows = append(rows, Rows(schema, batch)...)
		batch.Release()
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
