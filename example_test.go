package hivepipe_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
	"github.com/hivepipe/hivepipe/storage/memory"
	"github.com/hivepipe/hivepipe/transform"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// clicksTable returns a catalog in memory with an hourly table.
func clicksTable(ctx context.Context) catalog.Catalog {
	cat, err := local.New(ctx, memory.New(), "/warehouse")
	check(err)
	check(cat.CreateTable(ctx, catalog.Table{
		Name:          "clicks",
		Columns:       catalog.MustParseSchema("url string"),
		PartitionKeys: catalog.MustParseSchema("dt string, hr string"),
		Format:        catalog.Parquet(),
	}))
	return cat
}

type Click struct {
	URL string
	TS  time.Time
}

func Example() {
	ctx := context.Background()
	cat := clicksTable(ctx) // in production, hive.Open
	broker, err := kafkatest.Start()
	check(err)
	defer broker.Close()
	check(broker.CreateTopic(ctx, "clicks", 1))
	check(broker.Produce(ctx, "clicks", kafkatest.Values(
		`{"url":"/a","ts":"2024-03-01T09:30:00Z"}`, `{"url":"/b","ts":"2024-03-01T10:15:00Z"}`)...))

	// Without Stop it runs until ctx is done.
	err = hivepipe.From(kafka.Source{Brokers: broker.Addrs(), Topics: []string{"clicks"}, Stop: kafka.Latest()}).
		EventTime("ts", 5*time.Second).
		PartitionBy(partition.Hourly("dt", "hr")).
		Hooks(hivepipe.Hooks{PartitionCommitted: func(p catalog.Partition) { fmt.Println("complete:", p.Location) }}).
		Into(cat, "clicks").
		Run(ctx)
	check(err)
	// Output: complete: /warehouse/clicks/dt=2024-03-01/hr=09
}

// A pipeline can be tested in milliseconds, with a source, storage and a clock in memory.
func ExamplePipeline_Flush() {
	ctx, stop := context.WithCancel(context.Background())
	clicks := source.NewMemory[Click](2)
	clock := hivepipe.NewManualClock(time.Date(2024, 3, 1, 10, 30, 0, 0, time.UTC))
	pipeline := hivepipe.From(clicks).
		EventTime("ts", 0).
		PartitionBy(partition.Hourly("dt", "hr")).
		Clock(clock.Now).
		Into(clicksTable(ctx), "clicks")
	done := make(chan error)
	go func() { done <- pipeline.Run(ctx) }()

	clicks.Append(0, Click{"/a", clock.Now().Add(-time.Hour)}, Click{"/b", clock.Now()})
	check(pipeline.Flush(ctx))
	fmt.Println(pipeline.Status().Pending[0].WaitingFor)

	clock.Advance(time.Minute)
	check(pipeline.Flush(ctx))
	fmt.Println("complete:", pipeline.Status().Instance.Partitions)
	stop()
	check(<-done)
	// Output:
	// the watermark to reach 2024-03-01T10:00:00Z: there is none, as split memory/1 has had no event; it is caught up, and counts as idle from 2024-03-01T10:31:00Z if nothing comes
	// complete: 1
}

func ExampleTx() {
	ctx := context.Background()
	cat := clicksTable(ctx)
	tx := hivepipe.Begin()
	defer tx.Rollback(ctx)

	load := hivepipe.From(source.Slice([]Click{{URL: "/a"}, {URL: "/b"}})).
		Into(cat, "clicks").Partition("dt", "2024-03-01").Partition("hr", "09").Overwrite()
	check(tx.Write(ctx, load))
	_, err := cat.Partition(ctx, "clicks", "2024-03-01", "09")
	fmt.Println("visible before the commit:", err == nil)
	check(tx.Commit(ctx))
	fmt.Println("rows:", load.Status().Instance.Rows)
	// Output:
	// visible before the commit: false
	// rows: 2
}

func ExampleRows() {
	clicks := source.Slice([]Click{{URL: "/a"}, {URL: "/admin"}})
	public := hivepipe.From(clicks).Where(transform.Call("<>", transform.Col("url"), "/admin"))
	for click, err := range hivepipe.Rows[Click](context.Background(), public) {
		check(err)
		fmt.Println(click.URL)
	}
	// Output: /a
}

func ExamplePipeline_Print() {
	clicks := source.Slice([]Click{{"/a", time.Date(2024, 3, 1, 9, 30, 0, 0, time.UTC)}})
	check(hivepipe.From(clicks).Print(context.Background(), os.Stdout))
	// Output: {"url":"/a","ts":"2024-03-01 09:30:00"}
}
