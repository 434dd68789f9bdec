package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/hivepipe/hivepipe/internal/bench/job"
)

// The engines, as the report names them.
const (
	builder = "hivepipe"
	viaSQL  = "hivepipe SQL"
	flink   = "Flink"
	spark   = "Spark"
	duckDB  = "DuckDB"
)

const (
	flatRows   = 4_000_000
	nestedRows = 1_000_000
)

var (
	mainInputs = []struct {
		name string
		input
	}{{"flat", input{shape: flat, rows: flatRows}}, {"nested", input{shape: nested, rows: nestedRows}}}
	fileFormats = []struct{ name, stored string }{{"Parquet", "parquet"}, {"ORC", "orc"}}
	kinds       = map[string]job.Kind{builder: job.Builder, viaSQL: job.SQL}
)

// mainWorkloads yields flat and nested JSON into Parquet and ORC.
func (b *bench) mainWorkloads(toFile bool, use func(workload)) {
	for _, in := range mainInputs {
		in.rows = b.scaled(in.rows)
		var tp topic
		for _, f := range fileFormats {
			if name := in.name + ", " + f.name; b.wants(name, builder, viaSQL, flink, spark, duckDB) {
				if tp.name == "" {
					tp = b.produce(in.input, toFile)
				}
				use(workload{name: name, topic: tp, stored: f.stored})
			}
		}
	}
}

func (b *bench) alone() {
	b.mainWorkloads(false, func(w workload) { b.ours(w, []int{2}, nil, builder, viaSQL) })
}

// ours measures hivepipe. The samples of the engines take turns, so that a
// drift in the machine's speed falls on each alike.
func (b *bench) ours(w workload, cores []int, verify func(job.Spec), engines ...string) {
	for run := range b.runs {
		for _, n := range cores {
			for _, engine := range engines {
				if !b.wants(w.name, engine) {
					continue
				}
				s := b.prepare(w, kinds[engine], n)
				u := b.hivepipe(s)
				if verify != nil && run == 0 && n == cores[0] {
					verify(s)
				}
				b.finish(w, engine, s, u)
			}
		}
	}
}

// compare gives each peer a JVM of its own for each workload, so that the
// compiler sees one kind of row.
func (b *bench) compare() {
	duck := b.startDuck()
	defer duck.stop()
	digests := map[string]string{}
	b.mainWorkloads(true, func(w workload) {
		w.Metastore = b.metastore().URI
		if digests[w.topic.name] == "" {
			digests[w.topic.name] = digest(duck, job.Spec{Columns: w.topic.columns}, duckMessages(w.topic.file, w.topic.columns))
		}
		verify := func(s job.Spec) {
			if got, want := digest(duck, s, "written"), digests[w.topic.name]; got != want {
				b.t.Fatalf("%s: the rows of %s have the digest %s, and the messages %s", w.name, s.Table, got, want)
			}
		}
		tiny := b.tiny(w)
		for _, peer := range []struct {
			name  string
			start func() *engine
		}{{flink, b.startFlink}, {spark, b.startSpark}} {
			if b.wants(w.name, peer.name) {
				first := b.prepare(tiny, job.SQL, 2)
				e := peer.start()
				u := e.measure(first)
				u.Wall = time.Since(e.launched).Seconds()
				b.finish(tiny, peer.name, first, u)
				b.warm(e, w, verify)
				b.theirs(e, peer.name, w, tiny, 2, (b.runs+1)/2) // these take long, and vary little
				b.theirs(e, peer.name, w, tiny, 1, (b.runs+4)/5)
				e.stop()
			}
		}
		b.ours(tiny, []int{2}, nil, builder, viaSQL)
		b.ours(w, []int{2, 1}, verify, builder, viaSQL)
		if w.stored == "parquet" && b.wants(w.name, duckDB) {
			b.yardstick(w)
		}
	})
}

// startUp ends the names of the workloads that have next to no rows.
const startUp = " (start-up)"

// tiny returns a workload like w, with so few rows that only its fixed costs count.
func (b *bench) tiny(w workload) workload {
	in := w.topic.input
	in.rows = 100
	w.name, w.topic = w.name+startUp, b.produce(in, false)
	return w
}

// warm runs the whole workload on a peer, for its compiler's sake.
func (b *bench) warm(e *engine, w workload, verify func(job.Spec)) {
	s := b.prepare(w, job.SQL, 2)
	if e.measure(s); verify != nil {
		verify(s)
	}
	b.check(os.RemoveAll(s.Location))
}

// theirs measures a peer, less what the same job takes on next to no rows.
func (b *bench) theirs(e *engine, name string, w, tiny workload, cores, runs int) {
	var empty samples
	for range 3 {
		empty = append(empty, sample{usage: e.measure(b.prepare(tiny, job.SQL, cores))})
	}
	fixed := usage{Wall: empty.median(wallTime), CPU: empty.median(cpuTime)}
	log.Printf("%s/%s on %d: a job's start-up takes %.2f s of CPU in %.2f s", w.name, name, cores, fixed.CPU, fixed.Wall)
	for range runs {
		s := b.prepare(w, job.SQL, cores)
		u := e.measure(s)
		u.Wall, u.CPU = u.Wall-fixed.Wall, u.CPU-fixed.CPU
		b.finish(w, name, s, u)
	}
}

// yardstick measures one DuckDB thread on the same messages, read from a file.
func (b *bench) yardstick(w workload) {
	duck := b.startDuck()
	defer duck.stop()
	duck.ask(job.Spec{Statements: []string{"SELECT 1"}})
	for range (b.runs + 1) / 2 {
		s := job.Spec{Cores: 1, Location: filepath.Join(b.t.TempDir(), "table")}
		s.Statements = []string{fmt.Sprintf("COPY %s TO '%s' (FORMAT parquet, COMPRESSION snappy, PARTITION_BY (dt, hr))",
			duckMessages(w.topic.file, w.topic.columns), s.Location)}
		b.finish(w, duckDB, s, duck.measure(s))
	}
}
