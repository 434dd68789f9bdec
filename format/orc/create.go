package orc

import (
	"cmp"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
)

// Writer writes batches to one file, a stripe at a time. One goroutine uses it at a time.
type Writer struct {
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
	return &Writer{encoder: encoder, file: file}, nil
}

// Write adds the rows of batch, which it borrows. A batch that has the wrong
// types, or that [Format.Check] refuses, adds none and leaves the writer usable.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	if w.closed || w.err != nil {
		return cmp.Or(w.err, os.ErrClosed)
	}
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
