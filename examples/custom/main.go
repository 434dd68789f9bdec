// Custom wires the packages by hand, with a source and a policy of its own and
// no builder. It runs twice, and the second run goes on where the first stopped.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	cat, err := local.New(ctx, memory.New(), "/warehouse")
	if err != nil {
		return err
	}
	err = cat.CreateTable(ctx, catalog.Table{Name: "squares", Columns: schema[:2], PartitionKeys: schema[2:], Format: catalog.ORC()})
	if err != nil {
		return err
	}
	announce := commit.PolicyFunc(func(_ context.Context, _ catalog.Table, p catalog.Partition) error {
		_, err := fmt.Fprintln(out, "  ready:", p.Location)
		return err
	})
	table, err := commit.Open(ctx, cat, "squares", commit.Options{
		Trigger:  commit.ProcessTime(0),
		Policies: []commit.Policy{commit.Metastore{}, announce},
	})
	if err != nil {
		return err
	}
	for _, end := range []int64{2000, 3000} {
		if err := load(ctx, &counter{end: end}, table, out); err != nil {
			return err
		}
	}
	return nil
}

// load commits every batch of reader to table.
func load(ctx context.Context, reader source.Reader, table *commit.Table, out io.Writer) error {
	splits, err := reader.Splits(ctx)
	if err != nil {
		return err
	}
	writer, err := table.Claim(ctx, commit.Claim{Splits: splits, Mode: reader.Mode()})
	if err != nil {
		return err
	}
	defer writer.Close(ctx)
	fmt.Fprintln(out, "reading from", writer.Splits()[0].Position.Offset)
	if err := reader.Assign(ctx, writer.Splits()); err != nil {
		return err
	}
	files, err := sink.New(ctx, writer, sink.Options{})
	if err != nil {
		return err
	}
	defer files.Close()

	var tracker source.Tracker
	for {
		batch, err := reader.Read(ctx)
		if errors.Is(err, io.EOF) {
			_, err = writer.Finish(ctx, reader)
			return err
		} else if err != nil {
			return err
		}
		err = files.Write(batch.Rows)
		if batch.Release(); err != nil {
			return err
		}
		tracker.Advance(batch)

		staged, err := files.Flush()
		if err != nil {
			return err
		}
		if _, err := writer.Commit(ctx, commit.Checkpoint{Files: staged, Progress: tracker.Take()}); err != nil {
			return err
		}
		if _, err := writer.Complete(ctx, reader); err != nil {
			return err
		}
	}
}
