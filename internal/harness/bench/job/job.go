// Package job is what the benchmarks ask of hivepipe. It imports nothing of the
// harness, so that the process which is measured holds only what a user's would.
package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/hive"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/compaction"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/avro"
	"github.com/hivepipe/hivepipe/format/csv"
	"github.com/hivepipe/hivepipe/format/json"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source/kafka"
	"github.com/hivepipe/hivepipe/source/table"
	"github.com/hivepipe/hivepipe/sql"
	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/hdfs"
	"github.com/hivepipe/hivepipe/storage/s3"
	"github.com/hivepipe/hivepipe/transform"
)

// Interval is every engine's checkpoint interval.
const Interval = 10 * time.Second

// Kind says what a job does.
type Kind string

// The kinds of job.
const (
	Builder Kind = "builder" // lands a topic in a table
	SQL     Kind = "sql"     // runs the statements
	Compact Kind = "compact" // merges a table's files
	Fleet   Kind = "fleet"   // lands topics in tables, on one runner
	Scan    Kind = "scan"    // reads every column of a table
)

// Spec describes a job, to hivepipe or to a peer.
type Spec struct {
	Kind Kind

	Broker, Topic string
	Group         string
	Fetching      string // further options of Flink's connector
	Untuned       bool   // Flink sets nothing for speed
	Messages      string // json, csv or avro
	Columns       string // of the messages, as Hive spells them
	DeadLetters   bool
	Lookup        string        // a table to join on user_id
	Follow        time.Duration // how long to run; zero means to the topic's end
	Statements    []string
	Members       []Member
	OneByOne      bool // the members run alone, each after the last

	// The catalog is in the metastore, or else in the warehouse.
	Metastore, Warehouse, S3Endpoint string
	Table, Location, Stored          string

	// Extend, in the worker that links Iceberg, adds its tables to the catalog.
	Extend func(catalog.Catalog) catalog.Catalog `json:"-"`

	Cores   int
	Profile string // where to write a CPU profile
}

// Run runs the job to its end.
func (s Spec) Run(ctx context.Context) error {
	if s.Profile != "" {
		out, err := os.Create(s.Profile)
		if err != nil {
			return err
		}
		defer out.Close()
		if err := pprof.StartCPUProfile(out); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	cat, err := s.Catalog(ctx)
	if err != nil {
		return err
	}
	if s.Extend != nil {
		cat = s.Extend(cat)
	}
	switch s.Kind {
	case Builder:
		return s.land(ctx, cat)
	case SQL:
		return s.execute(ctx, cat)
	case Fleet:
		return s.fleet(ctx, cat)
	case Compact:
		_, err := compaction.Run(ctx, cat, s.Table, compaction.Options{})
		return err
	case Scan:
		for _, err := range hivepipe.From(table.Source{Catalog: cat, Table: s.Table}).Batches(ctx) {
			if err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("no job is of the kind %q", s.Kind)
}

// Catalog opens the job's catalog, for as long as the process lives.
func (s Spec) Catalog(ctx context.Context) (_ catalog.Catalog, err error) {
	var fsys storage.FS
	switch {
	case s.Metastore != "":
		return hive.Open(ctx, hive.Config{URIs: []string{s.Metastore}})
	case s.S3Endpoint != "":
		if fsys, err = s3.Open(ctx, s3.Config{Endpoint: s.S3Endpoint}); err != nil {
			return nil, err
		}
	case strings.HasPrefix(s.Warehouse, "hdfs:"):
		fsys = hdfs.New(hdfs.Config{})
	default:
		return local.Open(s.Warehouse)
	}
	return local.New(ctx, fsys, s.Warehouse)
}

func (s Spec) land(ctx context.Context, cat catalog.Catalog) error {
	formats := map[string]format.MessageFormat{"json": json.Format{}, "csv": csv.Format{}, "avro": avro.Format{}}
	src := kafka.Source{
		Brokers: []string{s.Broker}, Topics: []string{s.Topic}, Group: s.Group, Stop: kafka.Latest(),
		Format: formats[s.Messages], Schema: catalog.MustParseSchema(s.Columns),
	}
	if s.Follow > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, s.Follow)
		defer stop()
		src.Stop = kafka.Point{}
	}
	p := hivepipe.From(src).EventTime("ts", 5*time.Second)
	if s.Extend == nil {
		p.PartitionBy(partition.Hourly("dt", "hr"))
	}
	if s.Lookup != "" {
		p.Transform(transform.Lookup{Table: table.Source{Catalog: cat, Table: s.Lookup}, Using: []string{"user_id"}, Left: true})
	}
	if s.DeadLetters {
		p.DeadLetters()
	}
	return p.CheckpointEvery(Interval).Into(cat, s.Table).Run(ctx)
}

func (s Spec) execute(ctx context.Context, cat catalog.Catalog) error {
	env, err := sql.New(sql.Config{Catalog: cat, Settings: map[string]string{"execution.checkpointing.interval": Interval.String()}})
	if err != nil {
		return err
	}
	return errors.Join(env.Exec(ctx, strings.Join(s.Statements, ";\n")), env.Close())
}
