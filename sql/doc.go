// Package sql runs the SQL that people write for Flink and Hive: DDL in both of
// Flink's dialects, INSERT from Kafka topics and Hive tables, and SELECT with
// filters and lookup joins. It has no engine of its own. A statement becomes
// calls on a catalog, or a hivepipe.Pipeline.
//
//	env, err := sql.New(sql.Config{Catalog: cat})
//	...
//	err = env.Exec(ctx, script)
//
// A script is parsed and checked whole before any of it takes effect, and then
// runs in order. An INSERT whose source never ends goes on in the background
// while the rest runs, and the call returns once ctx is done and it has taken a
// last checkpoint.
//
// Aggregates, windows and joins of two streams are out of scope. See the
// [manual], and the [differences from Flink].
//
// [manual]: https://github.com/hivepipe/hivepipe/blob/main/docs/sql.md
// [differences from Flink]: https://github.com/hivepipe/hivepipe/blob/main/docs/coming-from-flink.md
package sql
