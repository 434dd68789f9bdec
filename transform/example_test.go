package transform_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

type ping struct {
	UserID string
	Bytes  int
	TS     time.Time
}

// show does by hand what a pipeline does: it reads some pings, applies t, and prints the rows as Ts.
func show[T any](t transform.Transform) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, at := context.Background(), time.Date(2024, 3, 1, 9, 30, 0, 0, time.UTC)
	reader, err := source.Slice([]ping{{"u1", 2048, at}, {"u2", 0, at}, {"u3", 512, at.Add(time.Hour)}}).Open(ctx, source.Options{})
	check(err)
	defer reader.Close()
	splits, err := reader.Splits(ctx)
	check(err)
	check(reader.Assign(ctx, splits))
	in, err := reader.Read(ctx)
	check(err)
	defer in.Release()

	step, err := t.Open(ctx, reader.Schema(), transform.Env{})
	check(err)
	defer step.Close()
	out, err := step.Apply(ctx, in.Rows)
	check(err)
	defer out.Release()
	rows, err := source.Structs[T](step.Schema(), out, nil)
	check(err)
	fmt.Printf("%+v\n", rows)
}

func Example() {
	show[struct{ UserID, Hr string }](transform.Chain(
		transform.Filter(transform.Col("bytes").Gt(0)),
		transform.With("hr", transform.Call("DATE_FORMAT", transform.Col("ts"), "HH")),
	))
	// Output: [{UserID:u1 Hr:09} {UserID:u3 Hr:10}]
}

func ExampleMapRows() {
	type usage struct{ KiB float64 }
	show[usage](transform.MapRows(func(_ context.Context, p ping) (usage, error) {
		return usage{float64(p.Bytes) / 1024}, nil
	}))
	// Output: [{KiB:2} {KiB:0} {KiB:0.5}]
}

func ExampleLookup() {
	type subscriber struct{ UserID, Plan string }
	show[subscriber](transform.Lookup{
		Table: source.Slice([]subscriber{{"u1", "gold"}, {"u2", "basic"}}),
		Using: []string{"user_id"},
	})
	// Output: [{UserID:u1 Plan:gold} {UserID:u2 Plan:basic}]
}
