package orc

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/arrowconv"
)

// Writer writes batches to one file, a stripe at a time. One goroutine uses it at a time.
type Writer struct {
	schema  catalog.Schema
	convert *arrowconv.Converter // nil if batches already have the schema's types
	encoder format.Encoder
	file    format.Writer
	err     error
	closed  bool
}

// Create starts a file on w, for batches that have the types of schema.Arrow.
func (f Format) Create(w io.Writer, schema catalog.Schema) (*Writer, error) {
	encoder, err := f.NewEncoder(schema, format.Env{})
	if err != nil {
		return nil, err
	}
	file, err := f.NewWriter(w, schema, format.Env{})
	if err != nil {
		return nil, err
	}
	return &Writer{schema: schema, encoder: encoder, file: file}, nil
}

// CreateArrow is [Format.Create] for batches of any Arrow schema. Each column is
// stored as the Hive type that holds its values: an unsigned integer as a wider
// signed one, a dictionary as its values, a timestamp with a zone as the time in UTC.
func (f Format) CreateArrow(w io.Writer, schema *arrow.Schema) (*Writer, error) {
	convert, err := arrowconv.New(schema, format.Env{})
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	writer, err := f.Create(w, convert.Schema())
	if err != nil {
		return nil, err
	}
	writer.convert = convert
	return writer, nil
}

// Write adds the rows of batch, which it borrows. A batch that has the wrong
// types, or that [Format.Check] refuses, adds none and leaves the writer usable.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if w.closed || w.err != nil {
		return cmp.Or(w.err, os.ErrClosed)
	}
	if w.convert != nil {
		var err error
		if batch, err = w.convert.Convert(batch, 0, batch.NumRows()); err != nil {
			return fmt.Errorf("orc: %w", err)
		}
		defer batch.Release()
	}
	const piece = 16 << 10 // rows, after which a stripe can end
	if batch.NumRows() <= piece {
		return w.add(batch)
	}
	err := Format{}.Check(w.schema, batch, format.Env{})
	for from := int64(0); err == nil && from < batch.NumRows(); from += piece {
		slice := batch.NewSlice(from, min(from+piece, batch.NumRows()))
		err = w.add(slice)
		slice.Release()
	}
	return err
}

func (w *Writer) add(batch arrow.RecordBatch) error {
	if err := w.encoder.Write(batch); err != nil {
		return err
	}
	if w.encoder.Full() {
		w.err = w.endStripe()
	}
	return w.err
}

func (w *Writer) endStripe() error {
	stripe, err := w.encoder.Finish()
	if err != nil {
		return err
	}
	defer stripe.Release()
	return w.file.Append(stripe)
}

// Close writes the last stripe and the footer, and leaves the underlying
// writer open. If it fails, the file must be discarded. It is safe to call twice.
func (w *Writer) Close() error {
	if !w.closed {
		w.closed = true
		w.err = cmp.Or(w.err, w.endStripe(), w.file.Close())
	}
	return w.err
}
