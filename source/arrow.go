package source

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/internal/arrowconv"
)

// Arrow is a [OneShot] source of batches that have the given schema, each
// borrowed until the iterator goes on; array.IterFromReader makes one of a
// RecordReader. It is read as [Seq] is.
//
// A column that has the Arrow type of a Hive type is not copied. Others are
// converted: timestamps (to the pipeline's zone, if they have one of their
// own), dictionaries, unsigned integers, times of day, and the large, view and
// fixed-size types. A value that Hive cannot hold ends the read with an error.
func Arrow(schema *arrow.Schema, batches iter.Seq2[arrow.RecordBatch, error]) Source {
	return opener(func(_ context.Context, opts Options) (Reader, error) {
		if schema == nil || batches == nil {
			return nil, errors.New("arrow source: the schema or the iterator is nil")
		}
		converter, err := arrowconv.New(schema, opts.Env)
		if err != nil {
			return nil, fmt.Errorf("arrow source: %w", err)
		}
		return NewCursorReader("arrow", converter.Schema(), newPullCursor(func(c *pullCursor) error {
			for batch, err := range batches {
				if err != nil {
					return err
				}
				for from := int64(0); from < batch.NumRows(); from += batchRows {
					rows, err := converter.Convert(batch, from, min(from+batchRows, batch.NumRows()))
					if err != nil || !c.yield(Batch{Rows: rows, Zoned: converter.Zoned()}) {
						return err
					}
				}
			}
			return nil
		})), nil
	})
}
