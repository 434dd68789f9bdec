// Registered-source defines a Kafka topic of CSV as a table in the catalog, in
// the layout that Flink uses, and then reads it by its name alone.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func main() {
	warehouse, err := os.MkdirTemp("", "hivepipe-example-")
	if err == nil {
		err = errors.Join(run(context.Background(), warehouse, os.Stdout), os.RemoveAll(warehouse))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, warehouse string, out io.Writer) error {
	broker, err := kafkatest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	if err := errors.Join(
		broker.CreateTopic(ctx, "visits-in", 1),
		broker.Produce(ctx, "visits-in", kafkatest.Values("ana,09:00,/home", `omar,09:01,"/search?q=a,b"`)...),
		register(ctx, warehouse, broker.Addrs()),
	); err != nil {
		return err
	}
	return read(ctx, warehouse, out)
}

// register is done once.
func register(ctx context.Context, warehouse string, brokers []string) error {
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	visits, err := catalog.Generic{
		Name:    "web.visits",
		Columns: []catalog.GenericColumn{{Name: "visitor", Type: "STRING"}, {Name: "cTime", Type: "STRING"}, {Name: "url", Type: "STRING"}},
		Options: map[string]string{
			"connector":                    "kafka",
			"topic":                        "visits-in",
			"properties.bootstrap.servers": strings.Join(brokers, ","),
			"scan.startup.mode":            "earliest-offset",
			"format":                       "csv",
		},
	}.Table()
	if err != nil {
		return err
	}
	return errors.Join(cat.CreateDatabase(ctx, catalog.Database{Name: "web"}), cat.CreateTable(ctx, visits))
}

// read could be another program: it knows only the catalog and the table's name.
// For a metastore, Kerberized or not, open the catalog with hive.Open instead.
func read(ctx context.Context, warehouse string, out io.Writer) error {
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	stored, err := cat.Table(ctx, "web.visits")
	if err != nil {
		return err
	}
	visits, _, err := kafka.FromTable(stored)
	if err != nil {
		return err
	}
	visits.Stop = kafka.Latest() // without it, the loop goes on until ctx is done
	for visit, err := range hivepipe.Rows[struct{ Visitor, URL string }](ctx, hivepipe.From(visits)) {
		if err != nil {
			return err
		}
		fmt.Fprintln(out, visit.Visitor, "visited", visit.URL)
	}
	return nil
}
