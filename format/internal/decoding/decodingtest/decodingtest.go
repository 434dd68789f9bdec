// Package decodingtest helps to test and measure message formats.
package decodingtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/literal"
)

// Decoder is a decoder that is checked for leaks when its test ends.
type Decoder struct {
	format.Decoder
	t      testing.TB
	schema catalog.Schema
	rows   int
}

// New returns a decoder of f for a list of columns.
func New(t testing.TB, f format.MessageFormat, columns string, env format.Env) *Decoder {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	env.Allocator = mem
	schema := catalog.MustParseSchema(columns)
	d, err := f.NewDecoder(schema, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.Release()
		mem.AssertSize(t, 0)
	})
	return &Decoder{Decoder: d, t: t, schema: schema}
}

// Add decodes a message that must be good.
func (d *Decoder) Add(msg string) {
	d.t.Helper()
	if err := d.Try(msg); err != nil {
		d.t.Fatalf("%q: %v", msg, err)
	}
}

// Try decodes a message, and fails the test unless any error is the message's.
func (d *Decoder) Try(msg string) *format.RecordError {
	d.t.Helper()
	n, err := d.Decode(d.t.Context(), []byte(msg))
	d.rows += n
	var fault *format.RecordError
	if err != nil && (!errors.As(err, &fault) || fault.Kept != (n > 0)) {
		d.t.Fatalf("%q gave %d rows and %#v: %v", msg, n, err, err)
	}
	return fault
}

// TryRun gives messages to a format.RunDecoder, and reports whether it took them.
func (d *Decoder) TryRun(msgs []string) bool {
	run := make([][]byte, len(msgs))
	for i, msg := range msgs {
		run[i] = []byte(msg)
	}
	taken := d.Decoder.(format.RunDecoder).DecodeRun(run)
	if taken {
		d.rows += len(run)
	}
	return taken
}

// Rows flushes, and returns each row as its values in JSON, with commas between.
func (d *Decoder) Rows() []string {
	d.t.Helper()
	rec := d.Flush()
	defer rec.Release()
	if int(rec.NumRows()) != d.rows {
		d.t.Fatalf("Flush gave %d rows, and Decode counted %d", rec.NumRows(), d.rows)
	}
	d.rows = 0
	rows := make([]string, rec.NumRows())
	for i := range rows {
		values := make([]string, len(d.schema))
		for k, c := range d.schema {
			values[k] = string(literal.AppendJSON(nil, c.Type, rec.Column(k), i))
		}
		rows[i] = strings.Join(values, ",")
	}
	return rows
}

// Expect checks what a message gives, which is its rows with a line each and
// then, after a "!", part of its error. It does so twice in one batch, as a
// decoder may learn from a message, or leave some of a bad one behind.
func (d *Decoder) Expect(msg, want string) {
	d.t.Helper()
	wantRows, wantErr, bad := strings.Cut(want, "!")
	for range 2 {
		if err := d.Try(msg); bad != (err != nil) || bad && !strings.Contains(err.Error(), wantErr) {
			d.t.Errorf("%.200q: got the error %v, want %s", msg, err, want)
		}
	}
	if got := strings.Join(d.Rows(), "\n"); got != strings.TrimSpace(wantRows+"\n"+wantRows) {
		d.t.Errorf("%.200q twice: got\n%s\nwant twice\n%s", msg, got, wantRows)
	}
}

// Benchmark decodes one message per iteration, and flushes every few thousand.
func Benchmark(b *testing.B, f format.MessageFormat, columns string, message func(*rand.Rand) string) {
	d, err := f.NewDecoder(catalog.MustParseSchema(columns), format.Env{})
	if err != nil {
		b.Fatal(err)
	}
	defer d.Release()
	r := rand.New(rand.NewPCG(1, 2))
	messages, size := make([][]byte, 4096), 0
	for i := range messages {
		messages[i] = []byte(message(r))
		size += len(messages[i])
	}
	b.SetBytes(int64(size / len(messages)))
	b.ReportAllocs()
	ctx, bad := b.Context(), 0
	runs, takesRuns := d.(format.RunDecoder)
	inRun := false
	for i := 0; b.Loop(); i++ {
		if i%format.MaxRun == 0 {
			inRun = takesRuns && runs.DecodeRun(messages[i:i+format.MaxRun])
		}
		if !inRun {
			if _, err := d.Decode(ctx, messages[i]); err != nil {
				bad++
			}
		}
		if i == len(messages)-1 {
			d.Flush().Release()
			i = -1
		}
	}
	if bad > b.N/10+10 {
		b.Errorf("%d of %d messages were bad", bad, b.N)
	}
	b.ReportMetric(float64(size/len(messages)), "B/msg")
}

// Drift flushes, and describes the drift of the batch.
func (d *Decoder) Drift() string {
	d.t.Helper()
	d.Rows()
	drift := d.Decoder.(format.DriftReporter).Drift()
	var parts []string
	for _, f := range drift.Unknown {
		parts = append(parts, fmt.Sprintf("%s=%d", f.Path, f.Count))
	}
	for _, f := range slices.Concat(drift.New, drift.Wider) {
		parts = append(parts, fmt.Sprintf("+%s:%s", f.Path, f.Type))
	}
	if drift.Unnamed > 0 {
		parts = append(parts, fmt.Sprint("unnamed=", drift.Unnamed))
	}
	if drift.Unmatched > 0 {
		parts = append(parts, fmt.Sprintf("unmatched=%d(%s)", drift.Unmatched, drift.Envelope))
	}
	return strings.Join(parts, " ")
}
