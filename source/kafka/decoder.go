package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sys/cpu"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/nocopy"
	"github.com/hivepipe/hivepipe/source"
)

// decoder turns the messages of one partition into a batch. One goroutine
// uses it at a time.
type decoder struct {
	_ cpu.CacheLinePad // keeps the decoders of two cores out of each other's way
	*plan
	walker
	values   format.Decoder
	keys     format.Decoder // nil if keys are not decoded
	metadata []metadataColumn
	clock    literal.Parser
	headers  []header

	runs      format.RunDecoder // values, if they can be decoded in runs
	runValues [format.MaxRun][]byte
	resting   int // runs that are not to be offered

	framesValues, framesKeys bool // whether the format needs the id of a schema
	framed                   []byte

	partition partitionID
	offsets   []int64 // of each row
	keyRows   []int32 // each row's row among the keys, or -1
	keyCount  int32
	rejects   []source.Reject
	skipped   int
}

type metadataColumn struct {
	*attribute
	index   int
	builder *column.Builder
}

func (p *plan) newDecoder() (d *decoder, err error) {
	d = &decoder{plan: p, clock: literal.Parser{Zone: p.env.Zone}}
	if d.values, err = p.src.Format.NewDecoder(p.value, p.env); err != nil {
		return nil, err
	}
	if p.src.Key.Format != nil {
		env := p.env
		env.Unknown = format.UnknownFields{}
		if d.keys, err = p.src.Key.Format.NewDecoder(p.key, env); err != nil {
			d.values.Release()
			return nil, fmt.Errorf("key: %w", err)
		}
	}
	d.framesValues, d.framesKeys = isFramed(d.values), isFramed(d.keys)
	if d.keys == nil && !d.framesValues {
		d.runs, _ = d.values.(format.RunDecoder)
	}
	for i, o := range p.origins {
		if o.attribute != nil {
			d.metadata = append(d.metadata, metadataColumn{o.attribute, i, column.NewBuilder(p.env.Allocator, p.schema[i].Type)})
		}
	}
	return d, nil
}

func isFramed(d format.Decoder) bool {
	framed, ok := d.(format.Framed)
	return ok && framed.Framed()
}

// frame returns a key or value with the id of its schema in front, if the
// producer sent that in the named header.
func (d *decoder) frame(m *message, header string, data []byte) []byte {
	framed := data
	for key, id := range m.allHeaders() {
		if string(key) == header { // the last one counts
			d.framed = append(append(d.framed[:0], id...), data...)
			framed = d.framed
		}
	}
	return framed
}

func (d *decoder) release() {
	d.values.Release()
	if d.keys != nil {
		d.keys.Release()
	}
	for _, c := range d.metadata {
		c.builder.Release()
	}
}

func (d *decoder) addChunk(ctx context.Context, c chunk) error {
	return d.walk(c.segment, func(run []message) error {
		if d.runs != nil && d.addRun(run) {
			return nil
		}
		for i := range run {
			if err := d.add(ctx, &run[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// addRun adds a row for each of some messages at once, or else does nothing and returns false.
func (d *decoder) addRun(run []message) bool {
	if d.resting > 0 {
		d.resting--
		return false
	}
	first := len(d.offsets)
	d.offsets = slices.Grow(d.offsets, len(run))
	offsets, values := d.offsets[first:][:len(run)], d.runValues[:len(run)]
	defer clear(values) // or they would keep their buffer alive
	for i := range run {
		if run[i].value == nil {
			return false
		}
		offsets[i], values[i] = run[i].offset, run[i].value
	}
	if !d.addRunMetadata(run) || !d.runs.DecodeRun(values) {
		d.truncateMetadata(first)
		if len(d.metadata) > 0 {
			d.resting = 7 // as it was made in vain, and the next may fare no better
		}
		return false
	}
	d.offsets = d.offsets[:first+len(run)]
	return true
}

func (d *decoder) addRunMetadata(run []message) (ok bool) {
	for i := 0; len(d.metadata) > 0 && i < len(run); i++ {
		if d.addMetadata(&run[i]) != nil {
			return false
		}
	}
	return true
}

func (d *decoder) truncateMetadata(rows int) {
	for _, c := range d.metadata {
		c.builder.Truncate(rows)
	}
}

// add adds the rows of a message. An error is not the message's fault.
func (d *decoder) add(ctx context.Context, m *message) error {
	if m.value == nil { // a message of no bytes is left to the format: in Protobuf it is a row
		d.skipped++
		return nil
	}
	// Metadata and keys go first, since a format cannot take a row back.
	first := len(d.offsets)
	fault := d.addMetadata(m)
	keyRow := int32(-1)
	if fault == nil && d.keys != nil && len(m.key) > 0 {
		var err error
		if keyRow, fault, err = d.addKey(ctx, m); err != nil {
			return formatFailure(m, err)
		}
	}
	rows := 0
	if fault == nil || fault.Kept {
		var err error
		value := m.value
		if d.framesValues && len(m.headers) > 0 {
			value = d.frame(m, "__value_schema_id", value)
		}
		if rows, err = d.values.Decode(ctx, value); err != nil {
			valueFault, ok := errors.AsType[*format.RecordError](err)
			if !ok {
				return formatFailure(m, err)
			}
			if fault == nil || !valueFault.Kept {
				fault = valueFault
			}
		}
	}

	for i := range rows {
		if i > 0 {
			_ = d.addMetadata(m) // it fitted the first row
		}
		d.offsets = append(d.offsets, m.offset)
		if d.keys != nil {
			d.keyRows = append(d.keyRows, keyRow)
		}
	}
	if rows == 0 {
		d.truncateMetadata(first)
	}
	if fault != nil {
		cause := *fault
		cause.Kept = cause.Kept && rows > 0
		d.rejects = append(d.rejects, source.Reject{Place: d.partition.String(), Record: m.record(), Cause: &cause})
	} else if rows == 0 {
		d.skipped++
	}
	return nil
}

// formatFailure returns the error for a format that failed by no fault of the
// message, such as one whose schema registry is down.
func formatFailure(m *message, err error) error {
	if errors.Is(err, format.ErrUnavailable) {
		return fmt.Errorf("offset %d: %w: %w", m.offset, source.ErrUnavailable, err)
	}
	return fmt.Errorf("offset %d: %w", m.offset, err)
}

func (d *decoder) addMetadata(m *message) *format.RecordError {
	for _, c := range d.metadata {
		if err := c.add(d, c.builder, m); err != nil {
			return &format.RecordError{Field: d.schema[c.index].Name, Err: err}
		}
	}
	return nil
}

// addKey decodes a message's key, and returns its row or -1. A key that the
// format was told to ignore leaves the message its row.
func (d *decoder) addKey(ctx context.Context, m *message) (row int32, fault *format.RecordError, err error) {
	key := m.key
	if d.framesKeys {
		key = d.frame(m, "__key_schema_id", key)
	}
	rows, err := d.keys.Decode(ctx, key)
	row = -1
	if d.keyCount += int32(rows); rows == 1 {
		row = d.keyCount - 1
	}
	if rows > 1 {
		return row, &format.RecordError{Err: fmt.Errorf("the key holds %d rows", rows)}, nil
	}
	if cause, ok := errors.AsType[*format.RecordError](err); ok {
		return row, &format.RecordError{Err: fmt.Errorf("key: %w", cause), Kept: cause.Ignored, Ignored: cause.Ignored}, nil
	}
	return row, nil, err
}

// flush returns what was added, and leaves d empty.
func (d *decoder) flush() source.Batch {
	batch := source.Batch{Rejects: d.rejects, Skipped: d.skipped}
	values := d.values.Flush()
	defer values.Release()
	if reporter, ok := d.values.(format.DriftReporter); ok {
		batch.Drift = reporter.Drift()
	}
	if len(d.value) == 0 { // only keys or metadata are wanted
		batch.Drift.Unmatched = 0
	}
	var keys arrow.RecordBatch
	if d.keys != nil {
		keys = d.keys.Flush()
		defer keys.Release()
	}
	if len(d.offsets) > 0 {
		batch.Rows, batch.Offsets, batch.Zoned = d.assemble(values, keys), cloneOffsets(d.offsets), d.zoned()
	}
	d.offsets, d.keyRows, d.keyCount, d.rejects, d.skipped = d.offsets[:0], d.keyRows[:0], 0, nil, 0
	return batch
}

// cloneOffsets copies to a pooled buffer, whose whole size is the capacity.
func cloneOffsets(offsets []int64) []int64 {
	buffer := column.Allocator(nil).Allocate(len(nocopy.Bytes(offsets)))
	return append(nocopy.Slice[int64](buffer[:cap(buffer)])[:0], offsets...)
}

// ReuseOffsets is for the engine, which calls it once with the whole Offsets of a batch that it has done with.
func (*reader) ReuseOffsets(offsets []int64) { recycle(nocopy.Bytes(offsets[:cap(offsets)])) }

func (d *decoder) assemble(values, keys arrow.RecordBatch) arrow.RecordBatch {
	columns := make([]arrow.Array, len(d.schema))
	for _, c := range d.metadata {
		columns[c.index] = c.builder.NewArray()
	}
	for i, o := range d.origins {
		switch {
		case o.key >= 0 && o.value >= 0:
			columns[i] = d.coalesce(d.schema[i].Type, values.Column(o.value), keys.Column(o.key))
		case o.key >= 0:
			columns[i] = column.Take(d.env.Allocator, d.schema[i].Type, keys.Column(o.key), d.keyRows)
		case o.value >= 0:
			columns[i] = values.Column(o.value)
			columns[i].Retain()
		}
	}
	rows := array.NewRecordBatch(d.arrow, columns, int64(len(d.offsets)))
	for _, c := range columns {
		c.Release()
	}
	return rows
}

// coalesce returns the values, with the keys in place of NULLs.
func (d *decoder) coalesce(t catalog.Type, values, keys arrow.Array) arrow.Array {
	b := column.NewBuilder(d.env.Allocator, t)
	for i, j := 0, 0; i < values.Len(); i = j {
		for j < values.Len() && values.IsNull(j) == values.IsNull(i) {
			j++
		}
		if values.IsNull(i) {
			b.AppendIndices(keys, d.keyRows[i:j])
		} else {
			b.AppendRange(values, i, j)
		}
	}
	return b.NewArray()
}

// zoned names the timestamp columns just flushed that hold only instants.
func (d *decoder) zoned() (names []string) {
	reported := func(by format.Decoder, schema catalog.Schema, i int) bool {
		reporter, ok := by.(format.ZoneReporter)
		return i < 0 || ok && slices.Contains(reporter.Zoned(), schema[i].Name)
	}
	for i, o := range d.origins {
		if d.schema[i].Type.Kind == catalog.Timestamp && reported(d.values, d.value, o.value) && reported(d.keys, d.key, o.key) {
			names = append(names, d.schema[i].Name)
		}
	}
	return names
}
