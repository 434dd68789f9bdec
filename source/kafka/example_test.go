package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A pipeline makes these calls itself. Here they read a topic to its end.
func Example() {
	ctx := context.Background()
	broker, err := kafkatest.Start()
	check(err)
	defer broker.Close()
	check(broker.CreateTopic(ctx, "clicks", 1))
	check(broker.Produce(ctx, "clicks", kafkatest.Values(`{"page":"home"}`, `{"page":"cart"}`)...))

	reader, err := kafka.Source{
		Brokers:  broker.Addrs(),
		Topics:   []string{"clicks"},
		Schema:   catalog.Schema{{Name: "page", Type: catalog.String.Type()}},
		Metadata: kafka.Metadata{Offset: "n"},
		Stop:     kafka.Latest(),
	}.Open(ctx, source.Options{})
	check(err)
	defer reader.Close()
	splits, err := reader.Splits(ctx)
	check(err)
	check(reader.Assign(ctx, splits))
	for {
		batch, err := reader.Read(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		for i := range batch.Offsets {
			fmt.Println(batch.Rows.Column(1).ValueStr(i), batch.Rows.Column(0).ValueStr(i))
		}
		batch.Release()
	}
	// Output:
	// 0 home
	// 1 cart
}

func ExampleParseOptions() {
	src, err := kafka.ParseOptions(map[string]string{
		"connector":                    "kafka",
		"topic":                        "clicks;views",
		"properties.bootstrap.servers": "broker-1:9092,broker-2:9092",
		"scan.startup.mode":            "earliest-offset",
		"format":                       "json",
	})
	check(err)
	fmt.Println(src.Topics, src.Brokers)
	// Output: [clicks views] [broker-1:9092 broker-2:9092]
}
