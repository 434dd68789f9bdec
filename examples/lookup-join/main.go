// Lookup-join enriches a Kafka stream from a Hive table: with an inner join
// that reads the table once, and a left join that reloads it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/format/csv"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
	"github.com/hivepipe/hivepipe/source/table"
	"github.com/hivepipe/hivepipe/transform"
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
	cat, err := local.Open(warehouse)
	if err != nil {
		return err
	}
	broker, err := kafkatest.Start()
	if err != nil {
		return err
	}
	defer broker.Close()
	plans := []struct{ ID, Plan string }{{"u1", "gold"}, {"u2", "basic"}}
	if err := errors.Join(
		cat.CreateTable(ctx, catalog.Table{Name: "subscribers", Columns: catalog.MustParseSchema("id string, plan string"), Format: catalog.ORC()}),
		hivepipe.From(source.Slice(plans)).Into(cat, "subscribers").Run(ctx),
		broker.CreateTopic(ctx, "pings", 1),
		broker.Produce(ctx, "pings", kafkatest.Values("u1,north", "u9,south", "u2,east")...),
	); err != nil {
		return err
	}

	pings := kafka.Source{
		Brokers: broker.Addrs(), Topics: []string{"pings"}, Format: csv.Format{},
		Schema: catalog.MustParseSchema("userid string, area string"),
		Stop:   kafka.Latest(), // without it, the join goes on until ctx is done
	}
	// With Latest set, each load would read only the table's highest partition.
	subscribers := table.Source{Catalog: cat, Table: "subscribers"}
	on := transform.Col("userid").Eq(transform.Col("id"))
	for _, join := range []transform.Lookup{
		{Table: subscribers, On: on, TTL: transform.Never},
		{Table: subscribers, On: on, TTL: 10 * time.Minute, Left: true},
	} {
		fmt.Fprintln(out, "left join:", join.Left)
		if err := hivepipe.From(pings).Transform(join, transform.Drop("id")).Print(ctx, out); err != nil {
			return err
		}
	}
	return nil
}
