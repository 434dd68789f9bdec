package hivepipe

import (
	"cmp"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/compaction"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// DefaultCheckpointInterval is how often a stream commits.
const DefaultCheckpointInterval = 30 * time.Second

// Pipeline describes a job. Its builder methods change it and return it, and
// are called before it runs; whatever is wrong with them is reported by Run.
type Pipeline struct {
	job
	monitor monitor
}

// job is what the builder was told.
type job struct {
	source     source.Source
	transforms []transform.Transform
	eventTime  source.EventTime
	timedAfter int // how many transforms come before the event time is read
	scheme     partition.Scheme
	static     []staticKey

	catalog   catalog.Catalog
	table     string
	overwrite bool
	replays   bool // the source is the pipeline's dead letters

	name        string
	zone        *time.Location
	interval    time.Duration
	parallelism int
	deadLetters bool
	acknowledge bool
	properties  map[string]string
	policies    []commit.Policy
	commit      commit.Options
	sink        sink.Options
	compaction  *compaction.Options

	hooks  Hooks
	logger *slog.Logger
	now    func() time.Time
}

type staticKey struct{ key, value string }

// From starts a pipeline that reads src.
func From(src source.Source) *Pipeline { return &Pipeline{job: job{source: src}} }

// Transform adds steps that change the rows. The table's columns are then
// taken from the result by name, and cast.
func (p *Pipeline) Transform(transforms ...transform.Transform) *Pipeline {
	p.transforms = append(p.transforms, transforms...)
	return p
}

// Where keeps the rows for which condition is true.
func (p *Pipeline) Where(condition transform.Expr) *Pipeline {
	return p.Transform(transform.Filter(condition))
}

// EventTime names the timestamp column that says when a row's event happened,
// and how far out of order the events of one split may be. The column need not
// be in the table. It is read at this point among the transforms, so put it
// after one that computes it and before any filter.
func (p *Pipeline) EventTime(column string, delay time.Duration) *Pipeline {
	p.eventTime.Column, p.eventTime.Delay, p.timedAfter = column, delay, len(p.transforms)
	return p
}

// MaxAhead sets how far ahead of the clock an event may be and still move the
// watermark. See source.EventTime for the default.
func (p *Pipeline) MaxAhead(d time.Duration) *Pipeline { p.eventTime.MaxAhead = d; return p }

// PartitionBy gives partition keys their values from the event time. Without
// it, each key takes the column of its name.
func (p *Pipeline) PartitionBy(scheme partition.Scheme) *Pipeline { p.scheme = scheme; return p }

// Partition gives a partition key one value for all rows. The last call for a key counts.
func (p *Pipeline) Partition(key, value string) *Pipeline {
	p.static = slices.DeleteFunc(p.static, func(s staticKey) bool { return strings.EqualFold(s.key, key) })
	p.static = append(p.static, staticKey{key, value})
	return p
}

// Into names the table to write, as "db.table" or "table".
func (p *Pipeline) Into(cat catalog.Catalog, table string) *Pipeline {
	p.catalog, p.table = cat, table
	return p
}

// Overwrite replaces the partitions that get rows, instead of adding to them.
// An unpartitioned table, or a partition whose every key is given by
// [Pipeline.Partition], is replaced even by no rows. The source must end.
func (p *Pipeline) Overwrite() *Pipeline { p.overwrite = true; return p }

// Name names the pipeline in the table's journal. The default is "default".
// Two different jobs from one topic into one table need different names.
func (p *Pipeline) Name(name string) *Pipeline { p.name = name; return p }

// Zone sets the time zone of timestamps and partitions. The default is the
// table's, or else UTC; it is never the host's.
func (p *Pipeline) Zone(zone *time.Location) *Pipeline { p.zone = zone; return p }

// CheckpointEvery sets how often a stream commits.
func (p *Pipeline) CheckpointEvery(interval time.Duration) *Pipeline { p.interval = interval; return p }

// Parallelism sets how many goroutines decode and encode. The default is
// GOMAXPROCS, up to 16.
func (p *Pipeline) Parallelism(n int) *Pipeline { p.parallelism = n; return p }

// DeadLetters sets a bad record aside and goes on. Without it, a bad record
// stops the pipeline. A pipeline with no table reports it to its hook and log.
func (p *Pipeline) DeadLetters() *Pipeline { p.deadLetters = true; return p }

// Acknowledge makes a pipeline with no table tell its source how far it has
// read, at each checkpoint and at the end. Kafka then commits the group's offsets.
func (p *Pipeline) Acknowledge() *Pipeline { p.acknowledge = true; return p }

// OnComplete adds policies that run when a partition is complete, after the table's.
func (p *Pipeline) OnComplete(policies ...commit.Policy) *Pipeline {
	p.policies = append(p.policies, policies...)
	return p
}

// Properties takes the place of table properties for this pipeline, such as
// Flink's "sink.partition-commit.delay".
func (p *Pipeline) Properties(properties map[string]string) *Pipeline {
	p.properties = properties
	return p
}

// Commit sets when partitions are complete and what happens then.
func (p *Pipeline) Commit(opts commit.Options) *Pipeline { p.commit = opts; return p }

// Sink sets the memory budget, the size of files and their formats.
func (p *Pipeline) Sink(opts sink.Options) *Pipeline { p.sink = opts; return p }

// Compact merges the small files of finished partitions, beside ingestion and
// inside the sink's memory budget. The table's auto-compaction does so too.
func (p *Pipeline) Compact(opts compaction.Options) *Pipeline { p.compaction = &opts; return p }

// Hooks sets functions that are told of events.
func (p *Pipeline) Hooks(hooks Hooks) *Pipeline { p.hooks = hooks; return p }

// Logger sets the logger. The default sends only warnings to slog.Default, so
// that an outage which the pipeline waits out is never silent.
func (p *Pipeline) Logger(logger *slog.Logger) *Pipeline { p.logger = logger; return p }

// Clock sets what tells the time, such as the Now of a [ManualClock] in a test.
// Checkpoints still come by the real clock, or by [Pipeline.Flush].
func (p *Pipeline) Clock(now func() time.Time) *Pipeline { p.now = now; return p }

// resolve fills in the defaults, and lists what is wrong.
func (j job) resolve(needsTable bool) (job, error) {
	var errs []error
	fail := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New("hivepipe: "+message))
		}
	}
	fail(j.source == nil, "the pipeline has no source")
	fail(needsTable && (j.catalog == nil || j.table == ""), "the pipeline has no table: call Into, or read it with Batches, Rows or Print")
	fail(len(j.scheme) > 0 && j.eventTime.Column == "", "PartitionBy needs EventTime")
	fail(j.eventTime.Delay < 0 || j.eventTime.MaxAhead < 0, "the event time's delay or limit is negative")
	fail(j.interval < 0, "the checkpoint interval is negative")
	fail(j.parallelism < 0, "the parallelism is negative")

	j.name = cmp.Or(j.name, commit.DefaultPipeline)
	j.interval = cmp.Or(j.interval, DefaultCheckpointInterval)
	j.parallelism = cmp.Or(j.parallelism, min(runtime.GOMAXPROCS(0), 16))
	j.logger = cmp.Or(j.logger, slog.New(warnings{slog.Default().Handler()})).With("pipeline", j.name)
	if j.now == nil {
		j.now = time.Now
	}
	return j, errors.Join(errs...)
}
