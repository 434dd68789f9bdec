package transform

import (
	"context"
	"fmt"
	"io"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/source"
)

// Values is a one-shot source of rows that are written out, as in SQL's VALUES.
// A row has an expression for each column of the schema, which reads no column
// and is cast as [Conform] casts. One that fails ends the read with an error.
func Values(schema catalog.Schema, rows ...[]Expr) source.Source {
	return &written{schema: schema, rows: rows}
}

const valuesPerBatch = 4096

type written struct {
	schema catalog.Schema
	rows   [][]Expr
	env    Env
	next   int
}

func (v *written) Open(_ context.Context, opts source.Options) (source.Reader, error) {
	for i, row := range v.rows {
		if len(row) != len(v.schema) {
			return nil, fmt.Errorf("row %d has %d values for %d columns", i+1, len(row), len(v.schema))
		}
	}
	cursor := &written{schema: v.schema, rows: v.rows, env: Env{Env: opts.Env}.withDefaults()}
	return source.NewCursorReader("values", v.schema, cursor), nil
}

func (v *written) Next(context.Context) (source.Batch, error) {
	if v.next == len(v.rows) {
		return source.Batch{}, io.EOF
	}
	batch := column.NewBatch(v.env.Allocator, v.schema)
	defer batch.Release()
	for end := min(v.next+valuesPerBatch, len(v.rows)); v.next < end; v.next++ {
		for i, e := range v.rows[v.next] {
			if err := v.env.appendConstant(batch.Columns[i], e, v.schema[i].Type); err != nil {
				return source.Batch{}, err
			}
		}
	}
	return source.Batch{Rows: batch.NewRecord()}, nil
}

func (v *written) Rewind(context.Context) error { v.next = 0; return nil }

func (*written) Close() error { return nil }

func (env Env) appendConstant(to *column.Builder, e Expr, t catalog.Type) error {
	p, err := compile(nil, env, e.convert(opAssign, t).At(e.pos.Line, e.pos.Column))
	if err != nil {
		return err
	}
	p.frame.size = 1
	arr, err := p.compute(0, nil, 1)
	if err != nil {
		return err
	}
	defer arr.Release()
	to.AppendRange(arr, 0, 1)
	return nil
}

// Text computes an expression that reads no column, and returns it as Hive
// prints it. Ok is false for NULL.
func (e Expr) Text(env format.Env) (text string, ok bool, err error) {
	full := Env{Env: env}.withDefaults()
	b := column.NewBuilder(full.Allocator, stringType)
	defer b.Release()
	if err := full.appendConstant(b, e, stringType); err != nil {
		return "", false, err
	}
	arr := b.NewArray()
	defer arr.Release()
	text, ok = column.Value(stringType, arr, 0).(string)
	return text, ok, nil
}
