package union

import (
	"context"
	"testing"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// quiet is a stream with no records, which panics in the method that it names.
type quiet struct{ panicsIn string }

func (q quiet) enter(method string) {
	if q.panicsIn == method {
		panic("in " + method)
	}
}

func (q quiet) Open(_ context.Context, opts source.Options) (source.Reader, error) {
	opts.Declare(source.Capabilities{CatchUp: func(context.Context) map[string]int64 {
		q.enter("CatchUp")
		return nil
	}})
	return q, nil
}

func (quiet) Schema() catalog.Schema                       { return catalog.MustParseSchema("id bigint") }
func (quiet) Mode() source.Mode                            { return source.Unbounded }
func (quiet) Assign(context.Context, []source.Split) error { return nil }
func (quiet) Close() error                                 { return nil }

func (quiet) Splits(context.Context) ([]source.Split, error) {
	return []source.Split{{ID: "only"}}, nil
}

func (q quiet) Read(ctx context.Context) (source.Batch, error) {
	q.enter("Read")
	<-ctx.Done()
	return source.Batch{}, ctx.Err()
}

func TestPanicInABranchEndsOnlyTheJob(t *testing.T) {
	for _, method := range []string{"Read", "CatchUp"} {
		both := Source{{quiet{method}, "a/"}, {quiet{method}, "b/"}}
		table := New(t, Define("events", "id bigint", ""))
		p := hivepipe.From(both).Transform(Merge([]transform.Transform{transform.Chain(), transform.Chain()}))
		p.Into(table.Catalog, table.FullName()).CheckpointEvery(10 * time.Millisecond)
		Fails(t, p.Run(t.Context()), "panic: in "+method)
	}
}
