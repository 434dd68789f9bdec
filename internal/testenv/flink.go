package testenv

import (
	_ "embed" // for the runner's source
	"encoding/json"
	"os"
	"path/filepath"
)

// FlinkJars is Flink 1.20 with its SQL planner, a local cluster, the Kafka and
// file connectors, and the JSON and CSV formats.
var FlinkJars = Jars{Name: "flink", Artifacts: []string{
	"org.apache.flink:flink-clients:1.20.3",
	"org.apache.flink:flink-table-api-java-bridge:1.20.3",
	"org.apache.flink:flink-table-planner-loader:1.20.3",
	"org.apache.flink:flink-table-runtime:1.20.3",
	"org.apache.flink:flink-connector-base:1.20.3",
	"org.apache.flink:flink-connector-files:1.20.3",
	"org.apache.flink:flink-connector-kafka:3.4.0-1.20",
	"org.apache.flink:flink-json:1.20.3",
	"org.apache.flink:flink-csv:1.20.3",
}}

//go:embed java/FlinkSQL.java
var flinkSource string

// FlinkSQL runs statements in a new local Flink, and returns the rows of each.
// A scalar is text as Hive prints it, and NULL is "NULL". An error fails the
// test. It needs [FlinkJars].
func FlinkSQL(t T, settings Properties, statements ...string) (results [][][]string) {
	t.Helper()
	dir := t.TempDir()
	request, err := json.Marshal(map[string]any{
		"settings": Properties{"parallelism.default": "1", "io.tmp.dirs": dir}.With(settings), "statements": statements,
	})
	check(t, err)
	reply := filepath.Join(dir, "reply.json")
	jvm := JVM{Flags: []string{"-Djava.io.tmpdir=" + dir}}
	Run(t, FlinkJars.SourceOn(t, jvm, flinkSource, WriteFile(t, dir, "request.json", string(request)), reply))
	text, err := os.ReadFile(reply)
	check(t, err)
	check(t, json.Unmarshal(text, &results))
	return results
}
