// Kafka-to-hive lands a topic of JSON in an hourly table that exists in a Hive
// metastore. Start it again, anywhere, to scale out.
//
//	kafka-to-hive -brokers kafka:9092 -topic clicks -hive-conf /etc/hive/conf -table web.clicks
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog/hive"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source/kafka"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("kafka-to-hive", flag.ExitOnError)
	var (
		brokers   = flags.String("brokers", "", "Kafka brokers, as host:port,host:port")
		topic     = flags.String("topic", "", "topic to read")
		group     = flags.String("group", "hivepipe", "consumer group to report offsets to")
		confDir   = flags.String("hive-conf", "", "directory of hive-site.xml (default $HIVE_CONF_DIR)")
		metastore = flags.String("metastore", "", "metastore URI, such as thrift://host:9083, in place of hive-site.xml's")
		table     = flags.String("table", "", "table to write, partitioned by dt and hr")
		eventTime = flags.String("event-time", "ts", "field that holds the event time")
		zoneName  = flags.String("zone", "", "time zone of the partitions (default: the table's, or UTC)")
		interval  = flags.Duration("checkpoint", hivepipe.DefaultCheckpointInterval, "time between commits")
		bounded   = flags.Bool("bounded", false, "stop at the present end of the topic")
	)
	_ = flags.Parse(args) // it exits on an error
	if *brokers == "" || *topic == "" || *table == "" {
		flags.Usage()
		return errors.New("-brokers, -topic and -table are required")
	}

	cat, err := hive.Open(ctx, hive.Config{ConfDir: *confDir, URIs: strings.Fields(strings.ReplaceAll(*metastore, ",", " "))})
	if err != nil {
		return err
	}
	defer cat.Close()

	src := kafka.Source{Brokers: strings.Split(*brokers, ","), Topics: []string{*topic}, Group: *group}
	if *bounded {
		src.Stop = kafka.Latest()
	}
	pipeline := hivepipe.From(src).
		EventTime(*eventTime, 5*time.Second).
		PartitionBy(partition.Hourly("dt", "hr")).
		CheckpointEvery(*interval).
		Logger(slog.Default()).
		Into(cat, *table)
	if *zoneName != "" {
		zone, err := time.LoadLocation(*zoneName)
		if err != nil {
			return err
		}
		pipeline.Zone(zone)
	}
	return pipeline.Run(ctx)
}
