package main

import (
	"context"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/source"
)

var schema = catalog.MustParseSchema("n bigint, square bigint, thousand bigint")

// counter is a source of the numbers below end. Since it can start again from
// any position, what it gives is written exactly once.
type counter struct {
	mu        sync.Mutex
	next, end int64
}

func (*counter) Schema() catalog.Schema { return schema }
func (*counter) Mode() source.Mode      { return source.Bounded }
func (*counter) Close() error           { return nil }

func (c *counter) Splits(context.Context) ([]source.Split, error) {
	return []source.Split{{ID: "counter", End: c.end}}, nil
}

func (c *counter) Assign(_ context.Context, splits []source.Split) error {
	c.next = splits[0].Position.Offset
	return nil
}

func (c *counter) Read(context.Context) (source.Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next >= c.end {
		return source.Batch{}, io.EOF
	}
	rows := array.NewRecordBuilder(memory.DefaultAllocator, schema.Arrow())
	defer rows.Release()
	for stop := min(c.next+1000, c.end); c.next < stop; c.next++ {
		for i, v := range []int64{c.next, c.next * c.next, c.next / 1000} {
			rows.Field(i).(*array.Int64Builder).Append(v)
		}
	}
	return source.Batch{Split: "counter", Next: source.Position{Offset: c.next}, Rows: rows.NewRecordBatch()}, nil
}
