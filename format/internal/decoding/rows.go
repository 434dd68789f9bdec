// Package decoding holds what every message decoder has in common: the batch
// under construction, and the rules for a message that is at fault.
package decoding

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sys/cpu"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/drift"
	"github.com/hivepipe/hivepipe/internal/literal"
)

const (
	// MaxMessage is the size of the largest message, in bytes. It lies above
	// what a Kafka broker accepts by default in one request.
	MaxMessage = 128 << 20
	// MaxDepth is how deeply the values of a message may nest.
	MaxDepth = 1000

	maxBatch = 1 << 30 // keeps every column clear of column.ErrOverflow
)

var (
	// ErrTooDeep says that a message passes MaxDepth.
	ErrTooDeep = fmt.Errorf("values nest more than %d deep", MaxDepth)

	errBatchFull = errors.New("the batch has reached 1 GiB: flush it before decoding more")
)

// Rows gathers the rows of messages. A decoder embeds it, calls Begin, appends
// to the Columns and calls End.
//
// A column may lag behind: it is filled with NULLs when the batch is flushed,
// and the decoder pads it before appending. So absent values cost nothing.
type Rows struct {
	_ cpu.CacheLinePad // keeps the decoders of two cores out of each other's way

	Columns []*column.Builder
	// Parser reads text and converts instants to the pipeline's zone.
	Parser literal.Parser
	// Hybrid says that days before 1582 are Julian, as in old files.
	Hybrid bool
	// Inspects is set if unknown fields are to be given to Inspect, and not only counted.
	Inspects bool
	// Envelopes are those by which to recognise messages of other formats.
	Envelopes drift.Envelopes

	batch   *column.Batch
	schema  catalog.Schema
	lenient bool
	rows    int // of the messages that have ended
	bytes   int
	faults  []fault
	mark    int // counts faults
	// wallClock has, for each column, its first row with a timestamp that
	// was not an instant, plus one.
	wallClock []int
	zoned     []string

	beforeRun beforeRun

	unknown unknowns
	drift   format.Drift // of the batch last flushed
	stated  map[*column.Builder]Logical
	spelled [64]byte

	operation string // the column that holds a change's
	changes   int64  // rows that are not inserts
}

// New returns an empty batch. If lenient, a bad value becomes NULL and its
// row is kept, as under Flink's ignore-parse-errors.
func New(schema catalog.Schema, env format.Env, lenient bool) (Rows, error) {
	var errs []error
	for _, c := range schema {
		if !decodable(c.Type) {
			errs = append(errs, fmt.Errorf("column %s: a message cannot hold type %s", c.Name, c.Type))
		}
	}
	batch := column.NewBatch(env.Allocator, schema)
	r := Rows{
		Columns: batch.Columns, Parser: literal.Parser{Zone: env.Zone},
		batch: batch, schema: schema, lenient: lenient, wallClock: make([]int, len(schema)),
	}
	errs = append(errs, r.prepareUnknowns(env.Unknown))
	return r, errors.Join(errs...)
}

func decodable(t catalog.Type) bool {
	return t.Kind != catalog.Unknown && (t.Kind != catalog.Map || !t.Fields[0].Type.Kind.IsNested()) &&
		!slices.ContainsFunc(t.Fields, func(f catalog.Column) bool { return !decodable(f.Type) })
}

// Len returns the number of rows before the message under way.
func (r *Rows) Len() int { return r.rows }

// Begin starts a message. If it fails, the decoder returns its error.
func (r *Rows) Begin(msg []byte) error {
	if len(msg) > MaxMessage || r.bytes > maxBatch {
		return r.refuse(len(msg))
	}
	r.bytes += len(msg)
	return nil
}

func (r *Rows) refuse(size int) error {
	if size <= MaxMessage {
		return errBatchFull
	}
	return r.Reject(fmt.Errorf("the message has %d bytes, and the limit is %d MiB", size, MaxMessage>>20))
}

// Expand counts bytes that a message yields beyond its own size.
func (r *Rows) Expand(bytes int) { r.bytes += bytes }

// HasRoom reports whether the message may yield more. If not, End refuses it.
func (r *Rows) HasRoom() bool {
	if r.bytes > maxBatch+maxBatch/2 {
		r.unknown.refusal = &format.RecordError{Err: ErrExpands, Ignored: r.lenient}
	}
	return r.unknown.refusal == nil
}

// End ends a readable message that gave n rows, and returns what Decode does.
func (r *Rows) End(n int) (int, error) {
	if len(r.faults) > 0 || r.Inspects || r.unknown.pendingUnmatched > 0 || r.unknown.refusal != nil {
		return r.endUnusual(n)
	}
	r.rows += n
	return n, nil
}

func (r *Rows) endUnusual(n int) (int, error) {
	u := &r.unknown
	if refusal := u.refusal; refusal != nil {
		r.Undo()
		return 0, refusal
	}
	if u.Action == format.InferUnknown {
		r.noteWider()
	}
	if len(r.faults) > 0 && !r.lenient {
		u.forget() // a bad record adds no column
	}
	u.accept()
	if len(r.faults) == 0 {
		r.rows += n
		return n, nil
	}
	err := r.describe()
	if r.lenient {
		r.rows += n
		r.faults = r.faults[:0]
		err.Kept, err.Ignored = true, true
		return n, err
	}
	r.Undo()
	return 0, err
}

// Reject ends an unreadable message, and returns the error for Decode.
func (r *Rows) Reject(cause error) *format.RecordError {
	r.Undo()
	return &format.RecordError{Err: cause, Ignored: r.lenient}
}

// Undo drops whatever the message under way has added.
func (r *Rows) Undo() {
	r.batch.Truncate(r.rows)
	r.unknown.forget()
	r.faults = r.faults[:0]
	for i, row := range r.wallClock {
		if row > r.rows {
			r.wallClock[i] = 0
		}
	}
}

// WallClock notes that the value just appended to a column was a timestamp
// with no zone. A negative column stands for a nested value, and is ignored.
func (r *Rows) WallClock(column int) {
	if column >= 0 && r.wallClock[column] == 0 {
		r.wallClock[column] = r.rows + 1
	}
}

// Text appends the value that text spells to b, which is Columns[column] or,
// if that is negative, nested. Text that says "no value" gives NULL. Its error
// is a cause for [Rows.Fault].
func (r *Rows) Text(b *column.Builder, column int, text []byte) error {
	err := r.Required(b, column, text)
	if kind := b.Type().Kind; err != nil && !kind.IsText() && literal.IsNothing(text, kind) {
		b.AppendNull()
		return nil
	}
	return err
}

// Required is [Rows.Text] for a value that cannot be NULL, such as a map's key.
func (r *Rows) Required(b *column.Builder, column int, text []byte) error {
	kind := b.Type().Kind
	if kind == catalog.Binary {
		return literal.Base64Into(b, text)
	}
	err := r.Parser.TryInto(b, text)
	if err == nil && kind == catalog.Timestamp && !r.Parser.Zoned {
		r.WallClock(column)
	}
	return err
}

// Flush implements [format.Decoder].
func (r *Rows) Flush() arrow.RecordBatch {
	r.zoned = nil
	for i, c := range r.schema {
		if c.Type.Kind == catalog.Timestamp && r.wallClock[i] == 0 {
			r.zoned = append(r.zoned, c.Name)
		}
	}
	r.drift = r.report()
	r.drift.Changes, r.drift.Operation = r.changes, r.operation
	r.batch.Extend(r.rows)
	defer r.Release()
	return r.batch.NewRecord()
}

// Zoned implements [format.ZoneReporter].
func (r *Rows) Zoned() []string { return r.zoned }

// Release implements [format.Decoder].
func (r *Rows) Release() {
	r.batch.Release()
	r.rows, r.bytes, r.faults, r.changes = 0, 0, nil, 0
	clear(r.wallClock)
}
