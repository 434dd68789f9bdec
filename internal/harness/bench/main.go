// Bench measures hivepipe beside Flink, Spark, ClickHouse and DuckDB on real servers, and
// prints the tables of docs/performance.md. It runs on Linux with two cores or
// more, inside the repository, and needs what package testenv does.
//
//	go run ./internal/harness/bench                 # hivepipe alone, in about a minute
//	go run ./internal/harness/bench -parts main -docs docs
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/harness/bench/job"
	"github.com/hivepipe/hivepipe/internal/harness/testenv"
)

// part is a group of measurements.
type part struct {
	name  string
	run   func(*bench)
	needs []testenv.Need
}

var parts = []part{
	{"alone", (*bench).alone, []testenv.Need{testenv.KafkaJars}},
	{"live", (*bench).live, []testenv.Need{testenv.KafkaJars, testenv.Hive23, testenv.FlinkHiveJars, hiveWriterJars}},
	{"far", (*bench).far, []testenv.Need{testenv.KafkaJars, testenv.Hive23, testenv.FlinkHiveJars}},
	{"checkpoint", (*bench).checkpoints, nil},
	{"loaders", (*bench).loaders, []testenv.Need{testenv.KafkaJars, testenv.PyReaders, chdb}},
	{"features", (*bench).features, []testenv.Need{testenv.KafkaJars}},
	{"compare", (*bench).compare, []testenv.Need{testenv.KafkaJars, testenv.Hive23, testenv.PyReaders, testenv.FlinkHiveJars, sparkJars}},
	{"wide", (*bench).wide, []testenv.Need{testenv.KafkaJars, testenv.Hive23, testenv.FlinkHiveJars}},
	{"iceberg", (*bench).iceberg, []testenv.Need{testenv.KafkaJars, testenv.Hive23, testenv.FlinkHiveJars, testenv.IcebergRESTJars, flinkIcebergJars, connectJars}},
	{"scale", (*bench).scaling, []testenv.Need{testenv.KafkaJars}},
	{"fleet", (*bench).fleet, []testenv.Need{testenv.KafkaJars}},
	{"storage", (*bench).storage, []testenv.Need{testenv.KafkaJars, testenv.HadoopJars, testenv.SeaweedFS}},
	{"compaction", (*bench).compaction, []testenv.Need{testenv.PyReaders, sparkJars}},
}

const (
	mainParts  = "live,checkpoint,far,compare,loaders"
	otherParts = "wide,features,iceberg,fleet,scale,storage,compaction"
)

// bench is one run.
type bench struct {
	t        testenv.T
	scale    float64
	runs     int
	only     *regexp.Regexp
	jvmFlags string
	tcp      string
	profiles string
	worker   string
	results  *results

	part  string
	names int
	kafka *testenv.Kafka
	hive  *testenv.Metastore
}

func main() {
	log.SetFlags(log.Ltime)
	b := &bench{}
	chosen := flag.String("parts", "alone", "`list` of alone, "+mainParts+", "+otherParts+"; or main, all or none")
	only := flag.String("only", "", "measure only what matches this `regexp`, as in \"flat, ORC/Flink\"")
	samples := flag.String("samples", "", "`file` that keeps the samples; the report covers those already in it too")
	docs := flag.String("docs", "", "`directory` whose performance.md gets the tables, and performance.svg the chart")
	fetch := flag.Bool("fetch", false, "only download what the parts need")
	flag.Float64Var(&b.scale, "scale", 1, "factor on every number of rows")
	flag.IntVar(&b.runs, "runs", 5, "samples of each of hivepipe's measurements; its peers get fewer")
	flag.StringVar(&b.jvmFlags, "jvm", "-XX:+UseParallelGC -Xmx2g", "`flags` for Flink's and Spark's JVMs")
	flag.StringVar(&b.tcp, "tcp", "reno", "congestion `control` between the broker and the engines")
	flag.StringVar(&b.profiles, "profiles", "", "`directory` for hivepipe's CPU profiles")
	flag.Parse()

	var needs []testenv.Need
	var todo []part
	for name := range strings.SplitSeq(strings.NewReplacer("main", mainParts, "all", mainParts+","+otherParts).Replace(*chosen), ",") {
		if i := slices.IndexFunc(parts, func(p part) bool { return p.name == name }); i >= 0 {
			todo, needs = append(todo, parts[i]), append(needs, parts[i].needs...)
		} else if name != "none" {
			log.Fatalf("there is no part %q", name)
		}
	}
	if *fetch {
		todo = nil
	}
	testenv.Program(func(t testenv.T) {
		var err error
		b.t = t
		b.only, err = regexp.Compile(*only)
		b.check(err)
		b.results, err = loadResults(*samples)
		b.check(err)
		for i, p := range todo {
			if i == 0 {
				b.worker = b.build("internal/harness/bench/worker")
			}
			b.part = p.name
			p.run(b)
		}
		fmt.Print(b.results.report())
		if *docs != "" {
			b.publish(filepath.Join(*docs, "performance"))
		}
	}, needs...)
}

// publish puts the tables into the page name.md, and draws name.svg.
func (b *bench) publish(name string) {
	page, err := os.ReadFile(name + ".md")
	b.check(err)
	b.check(os.WriteFile(name+".md", []byte(b.results.fill(string(page))), 0o644))
	b.check(os.WriteFile(name+".svg", []byte(b.results.chart()), 0o644))
}

func (b *bench) check(err error) {
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b *bench) scaled(rows int) int { return max(int(float64(rows)*b.scale), 100) }

func (b *bench) unique(prefix string) string { b.names++; return fmt.Sprint(prefix, "_", b.names) }

// wants reports whether the workload is to be measured on any of the engines.
func (b *bench) wants(workload string, engines ...string) bool {
	return slices.ContainsFunc(engines, func(engine string) bool { return b.only.MatchString(workload + "/" + engine) })
}

func (b *bench) record(s sample) {
	s.Part = b.part
	log.Printf("%s/%s on %d: %.0f rows per CPU-second; %.2f s of CPU in %.2f s, %d MB", s.Workload, s.Engine, s.Cores, perCPU(s), s.CPU, s.Wall, s.Memory/1e6)
	b.check(b.results.add(s))
}

func (b *bench) metastore() *testenv.Metastore {
	if b.hive == nil {
		b.hive = testenv.StartMetastore(b.t, testenv.MetastoreConfig{})
	}
	return b.hive
}

// workload is a topic, and the table that it goes to.
type workload struct {
	name        string
	topic       topic
	stored      string // parquet or orc
	compression string // by default snappy
	extra       string // columns that a join adds
	job.Spec           // where the catalog is, and any options
}

// prepare creates an empty hourly table for a workload, and returns its job.
func (b *bench) prepare(w workload, kind job.Kind, cores int) job.Spec {
	s := w.Spec
	s.Kind, s.Cores, s.Stored, s.Table = kind, cores, w.stored, b.unique("events")
	s.Broker, s.Topic, s.Messages, s.Columns = cmp.Or(s.Broker, b.kafka.Addr), w.topic.name, w.topic.encoding, w.topic.columns
	if s.Metastore == "" && s.Warehouse == "" {
		s.Warehouse = b.t.TempDir()
	}
	s.Profile = b.profile(w.name + " " + string(kind))
	s.Location = b.create(s, s.Columns+w.extra, "dt string, hr string", map[string]string{
		"parquet.compression": cmp.Or(w.compression, "SNAPPY"), "orc.compress": cmp.Or(w.compression, "SNAPPY"),
		"partition.time-extractor.timestamp-pattern": "$dt $hr:00:00", "sink.partition-commit.trigger": "partition-time",
		"sink.partition-commit.delay": "1 h", "sink.partition-commit.policy.kind": "metastore,success-file",
	})
	s.Statements = statements(s)
	return s
}

// profile returns where a job writes its CPU profile, if it is to.
func (b *bench) profile(name string) string {
	if b.profiles == "" {
		return ""
	}
	dir, err := filepath.Abs(b.profiles)
	b.check(err)
	b.check(os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, strings.Join(regexp.MustCompile(`\w+`).FindAllString(name, -1), "-")+".pprof")
}

// create creates a job's table, and returns its directory.
func (b *bench) create(s job.Spec, columns, keys string, properties map[string]string) string {
	def := catalog.Table{Name: s.Table, Columns: catalog.MustParseSchema(columns), Format: storedAs(s.Stored), Properties: properties}
	def.Format.Properties = map[string]string{"parquet.utc-timezone": "true"} // Flink's Hive connector takes its settings from here
	for _, key := range []string{"parquet.compression", "orc.compress"} {
		def.Format.Properties[key] = cmp.Or(properties[key], "SNAPPY")
	}
	if keys != "" {
		def.PartitionKeys = catalog.MustParseSchema(keys)
	}
	ctx := context.Background()
	cat, err := s.Catalog(ctx)
	b.check(err)
	b.check(cat.CreateTable(ctx, def))
	def, err = cat.Table(ctx, s.Table)
	b.check(err)
	return strings.TrimPrefix(strings.TrimPrefix(def.Location, "file:"), "//")
}

func storedAs(name string) catalog.Format {
	if name == "orc" {
		return catalog.ORC()
	}
	return catalog.Parquet()
}

// dataFiles lists the files that a query would read under a local directory, and their bytes.
func (b *bench) dataFiles(dir string) (paths []string, bytes int64) {
	b.check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch hidden := strings.ContainsAny(d.Name()[:1], "._"); {
		case hidden && d.IsDir():
			return fs.SkipDir
		case hidden || d.IsDir():
			return nil
		}
		info, err := d.Info()
		if err == nil {
			paths, bytes = append(paths, path), bytes+info.Size()
		}
		return err
	}))
	return paths, bytes
}

// finish records a job that has written a table, and deletes the table if it is local.
func (b *bench) finish(w workload, engine string, s job.Spec, u usage) {
	result := sample{Workload: w.name, Engine: engine, Cores: s.Cores, Rows: w.topic.rows, Input: w.topic.bytes, usage: u}
	if filepath.IsAbs(s.Location) {
		_, result.Output = b.dataFiles(s.Location)
		b.check(os.RemoveAll(s.Location))
	}
	b.record(result)
}
