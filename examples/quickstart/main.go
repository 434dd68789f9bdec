// Quickstart lands a few hours of Kafka events in an hourly Hive table, with
// an embedded broker and a local warehouse, so it needs nothing but Go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/format/parquet"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
	"github.com/hivepipe/hivepipe/storage"
)

const events = 210_000 // one every 60 ms for three and a half hours

func main() {
	warehouse := flag.String("warehouse", "", "directory of the warehouse (default: a new temporary one)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *warehouse, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, warehouse string, out io.Writer) (err error) {
	if warehouse == "" {
		if warehouse, err = os.MkdirTemp("", "hivepipe-quickstart-"); err != nil {
			return err
		}
	}
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	err = cat.CreateTable(ctx, catalog.Table{
		Name:          "clicks",
		Columns:       catalog.MustParseSchema("id bigint, visitor string, url string, ts timestamp"),
		PartitionKeys: catalog.MustParseSchema("dt string, hr string"),
		Format:        catalog.Parquet(),
	})
	if err != nil && !errors.Is(err, catalog.ErrExists) {
		return err
	}

	broker, err := kafkatest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := produce(ctx, broker); err != nil {
		return err
	}
	fmt.Fprintf(out, "produced %d events to topic clicks\n", events)

	// Without Stop, the pipeline would go on until ctx is done.
	clicks := kafka.Source{Brokers: broker.Addrs(), Topics: []string{"clicks"}, Group: "loader", Stop: kafka.Latest()}
	pipeline := hivepipe.From(clicks).
		EventTime("ts", 5*time.Second).
		PartitionBy(partition.Hourly("dt", "hr")).
		Into(cat, "clicks").
		Hooks(hivepipe.Hooks{
			Checkpoint: func(c hivepipe.Checkpoint) {
				fmt.Fprintf(out, "committed %d rows in %d files\n", c.Rows, c.Files)
			},
			PartitionCommitted: func(p catalog.Partition) { fmt.Fprintln(out, "complete:", strings.Join(p.Values, " ")) },
		})
	if err := forgetEarlierBroker(ctx, cat); err != nil {
		return err
	}
	if err := pipeline.Run(ctx); err != nil {
		return err
	}
	for _, p := range pipeline.Status().Pending {
		fmt.Fprintf(out, "open: %s waits for %s\n", p.Partition, p.WaitingFor)
	}
	return show(ctx, cat, out)
}

// forgetEarlierBroker lets the example run twice on one warehouse. The last
// run's topic went with its broker, and would hold the watermark back for good.
func forgetEarlierBroker(ctx context.Context, cat catalog.Catalog) error {
	change, err := commit.Admin{Catalog: cat, Table: "clicks"}.Reset(ctx, commit.DefaultPipeline)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return change.Apply(ctx)
}

func produce(ctx context.Context, broker *kafkatest.Broker) error {
	const partitions = 3
	if err := broker.CreateTopic(ctx, "clicks", partitions); err != nil {
		return err
	}
	start := time.Now().UTC().Truncate(time.Hour).Add(-4 * time.Hour)
	messages := make([]kafkatest.Message, events)
	for i := range messages {
		ts := start.Add(time.Duration(i) * 60 * time.Millisecond).Format(time.RFC3339Nano)
		messages[i] = kafkatest.Message{
			Partition: i % partitions,
			Value:     fmt.Appendf(nil, `{"id":%d,"visitor":"v%d","url":"/item/%d","ts":%q}`, i, i%997, i%101, ts),
		}
	}
	return broker.Produce(ctx, "clicks", messages...)
}

// show lists the table's partitions and files, with the rows that their footers give.
func show(ctx context.Context, cat catalog.Catalog, out io.Writer) error {
	table, err := cat.Table(ctx, "clicks")
	if err != nil {
		return err
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nPARTITION\tFILE\tROWS")
	var total int64
	for p, err := range cat.Partitions(ctx, "clicks", catalog.Filter{}) {
		if err != nil {
			return err
		}
		files, err := cat.Storage().List(ctx, p.Location)
		if err != nil {
			return err
		}
		for _, info := range files {
			fmt.Fprintf(w, "%s\t%s\t", partition.Path(table.PartitionKeys.Names(), p.Values), info.Name)
			if !info.Hidden() {
				rows, err := count(ctx, cat.Storage(), storage.Join(p.Location, info.Name))
				if err != nil {
					return err
				}
				total += rows
				fmt.Fprint(w, rows)
			}
			fmt.Fprintln(w)
		}
	}
	fmt.Fprintf(w, "\n%d rows in %s\n", total, table.Location)
	return w.Flush()
}

func count(ctx context.Context, fsys storage.FS, location string) (int64, error) {
	f, err := fsys.Open(ctx, location)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	layout, err := parquet.Format{}.Layout(f)
	return layout.Rows, err
}
