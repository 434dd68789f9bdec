package main

import (
	_ "embed" // for the peers' programs
	"fmt"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/harness/bench/job"
	"github.com/hivepipe/hivepipe/internal/harness/testenv"
)

var (
	//go:embed peers/FlinkJobs.java
	flinkSource string
	//go:embed peers/SparkJobs.java
	sparkSource string
	//go:embed peers/duck.py
	duckSource string
)

var sparkJars = testenv.Jars{Name: "spark-kafka", Artifacts: []string{
	"org.apache.spark:spark-sql_2.12:3.5.5", "org.apache.spark:spark-sql-kafka-0-10_2.12:3.5.5",
}}

// hiveWriterJars is what Hive's Parquet writer, which is Flink's default, needs for timestamps.
var hiveWriterJars = testenv.Jars{Name: "hive-writer", Lone: []string{"org.jodd:jodd-core:3.5.2"}}

// jvm has the optimising compiler, and the collector that costs the least CPU.
func (b *bench) jvm() testenv.JVM { return b.jvmWith(b.jvmFlags) }

func (b *bench) jvmWith(flags string) testenv.JVM {
	return testenv.JVM{Optimize: true, Flags: append(strings.Fields(flags), "-Djava.io.tmpdir="+b.t.TempDir())}
}

func (b *bench) startFlink() *engine { return b.startFlinkOn(b.jvm()) }

func (b *bench) startFlinkOn(jvm testenv.JVM) *engine {
	interval := fmt.Sprint(job.Interval.Milliseconds(), "ms")
	return b.start(testenv.FlinkHiveJars.SourceOn(b.t, jvm, flinkSource, b.metastore().ConfDir, interval), 2)
}

func (b *bench) startSpark() *engine {
	return b.start(sparkJars.SourceOn(b.t, b.jvm(), sparkSource), 2)
}

func (b *bench) startDuck() *engine {
	return b.start(testenv.PyReaders.Python(b.t, "-c", duckSource), 2)
}

// statements is the job in Flink's SQL, which hivepipe runs as it stands.
func statements(s job.Spec) []string {
	var columns, names []string
	for _, c := range catalog.MustParseSchema(s.Columns) {
		flinkType := c.Type.Flink()
		if c.Name == "ts" {
			flinkType = "TIMESTAMP(3)" // the most that a watermark allows
		}
		names, columns = append(names, "`"+c.Name+"`"), append(columns, "`"+c.Name+"` "+flinkType)
	}
	options := fmt.Sprintf(`'connector' = 'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = '%s', 'format' = '%s',
		'scan.startup.mode' = 'earliest-offset'`, s.Broker, s.Topic, s.Messages)
	if s.Follow == 0 {
		options += ", 'scan.bounded.mode' = 'latest-offset', 'properties.max.poll.records' = '10000', 'properties.receive.buffer.bytes' = '-1'"
	}
	if s.Group != "" {
		options += fmt.Sprintf(", 'properties.group.id' = '%s'", s.Group)
	}
	if s.Fetching != "" {
		options += ", " + s.Fetching
	}
	if s.DeadLetters {
		options += ", 'json.ignore-parse-errors' = 'true'"
	}
	return []string{
		fmt.Sprintf("CREATE TEMPORARY TABLE messages (%s, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH (%s)", strings.Join(columns, ", "), options),
		fmt.Sprintf("INSERT INTO %s SELECT %s, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH') FROM messages", s.Table, strings.Join(names, ", ")),
	}
}

// duckType spells a type as DuckDB does.
func duckType(t catalog.Type) string {
	switch t.Kind {
	case catalog.Array:
		return duckType(t.Fields[0].Type) + "[]"
	case catalog.Map:
		return "MAP(" + duckType(t.Fields[0].Type) + ", " + duckType(t.Fields[1].Type) + ")"
	case catalog.Struct:
		return "STRUCT(" + list(t.Fields, `"%s" %s`) + ")"
	default:
		return t.String()
	}
}

// list prints the name and DuckDB type of each column.
func list(columns catalog.Schema, format string) string {
	var items []string
	for _, c := range columns {
		items = append(items, fmt.Sprintf(format, c.Name, duckType(c.Type)))
	}
	return strings.Join(items, ", ")
}

// duckMessages is a query for the rows that a file of messages should become.
func duckMessages(file, columns string) string {
	return fmt.Sprintf(`(SELECT *, strftime(ts, '%%Y-%%m-%%d') AS dt, strftime(ts, '%%H') AS hr
		FROM read_json('%s', format = 'newline_delimited', columns = {%s}))`, file, list(catalog.MustParseSchema(columns), `'%s': '%s'`))
}

// digest returns the count of the rows, and the sum of a hash of each with its partition.
func digest(duck *engine, s job.Spec, rows string) string {
	var values []string
	for _, c := range catalog.MustParseSchema(s.Columns) {
		value := fmt.Sprintf(`"%s"::%s`, c.Name, duckType(c.Type))
		if c.Type.Kind == catalog.Map { // Spark's ORC writer sorts the entries
			value = "list_sort(map_entries(" + value + "))"
		}
		values = append(values, value)
	}
	s.Statements = []string{fmt.Sprintf("SELECT count(*), sum(hash(%s, dt, hr)) FROM %s", strings.Join(values, ", "), rows)}
	return duck.ask(s)
}
