package orc

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/orc/internal/encode"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/column"
)

// config fills in the defaults, and lists whatever prevents writing.
func (f Format) config(schema catalog.Schema, env format.Env) (encode.Config, error) {
	c := encode.Config{
		Schema:     schema,
		Codec:      codecs[cmp.Or(f.Compression, Zlib)],
		ChunkSize:  int(cmp.Or(f.ChunkSize, defaultChunkSize)),
		Stride:     cmp.Or(f.RowIndexStride, defaultStride),
		Dictionary: !f.NoDictionary,
		Allocator:  column.Allocator(env.Allocator),
	}
	if f.NoRowIndex {
		c.Stride = 0
	}
	errs := []error{f.validate()}
	if !c.Codec.Writable() {
		errs = append(errs, fmt.Errorf("orc: Compression (orc.compress) is %s, which can be read but not written; "+
			"use none, zlib, snappy, lz4 or zstd", f.Compression))
	}
	if err := meta.CheckSchema(schema); err != nil {
		errs = append(errs, fmt.Errorf("orc: column %w", err))
	}
	return c, errors.Join(errs...)
}

// NewEncoder returns an encoder whose blocks are stripes. It holds memory only
// for the rows that it has, and compresses them as they come.
func (f Format) NewEncoder(schema catalog.Schema, env format.Env) (format.Encoder, error) {
	c, err := f.config(schema, env)
	if err != nil {
		return nil, err
	}
	return &encoder{Encoder: encode.New(c), full: cmp.Or(f.StripeSize, defaultStripeSize)}, nil
}

// Check returns a [*format.RecordError] for the first value that ORC cannot
// store: a timestamp from 1969-12-31 23:59:59.001 to the end of that second,
// or a union whose tag names no alternative.
func (Format) Check(schema catalog.Schema, batch arrow.RecordBatch, _ format.Env) error {
	if err := checkTypes(schema, batch, encode.Fallible); err != nil {
		return err
	}
	return checkValues(schema, batch)
}

// checkTypes looks only at the columns that matter, since it is slow for nested ones.
func checkTypes(schema catalog.Schema, batch arrow.RecordBatch, matters func(*catalog.Type) bool) error {
	if int(batch.NumCols()) != len(schema) {
		return fmt.Errorf("orc: the batch has %d columns, and the schema %d", batch.NumCols(), len(schema))
	}
	for i := range schema {
		c := &schema[i]
		if !matters(&c.Type) {
			continue
		}
		if got, want := batch.Column(i).DataType(), c.Type.Arrow(); got != want && !arrow.TypeEqual(got, want) {
			return fmt.Errorf("orc: column %s is a %s, so it must be of Arrow type %s, not %s", c.Name, c.Type, want, got)
		}
	}
	return nil
}

func checkValues(schema catalog.Schema, batch arrow.RecordBatch) error {
	if err := encode.Check(schema, batch); err != nil {
		return err
	}
	return nil
}

type encoder struct {
	*encode.Encoder
	full    int64
	checked *arrow.Schema // the last that was seen to have the right types
}

// Write adds no row of a batch that it refuses.
func (e *encoder) Write(batch arrow.RecordBatch) error {
	if batch.Schema() != e.checked {
		if err := checkTypes(e.Schema, batch, func(*catalog.Type) bool { return true }); err != nil {
			return err
		}
		e.checked = batch.Schema()
	}
	if err := checkValues(e.Schema, batch); err != nil {
		return err
	}
	e.Encoder.Write(batch)
	return nil
}

func (e *encoder) Full() bool { return e.Memory() >= e.full }

func (e *encoder) Finish() (format.Block, error) {
	return &block{Stripe: e.Encoder.Finish(), config: &e.Config}, nil
}

type block struct {
	*encode.Stripe
	config *encode.Config
}

func (b *block) Rows() int64 { return int64(b.Info.Rows) }
func (b *block) Size() int64 { return int64(b.Info.Size()) }
