package testenv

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
