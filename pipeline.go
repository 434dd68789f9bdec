package hivepipe

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/compaction"
	"github.com/hivepipe/hivepipe/engine"
	"github.com/hivepipe/hivepipe/internal/options"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// DefaultCheckpointInterval is how often a stream commits.
const DefaultCheckpointInterval = engine.DefaultInterval

// Hooks are told of a pipeline's events.
type Hooks = engine.Hooks

// Checkpoint describes a commit.
type Checkpoint = engine.Checkpoint

// Evolution says how a table follows its messages.
type Evolution = engine.Evolution

// The modes of an [Evolution].
const (
	CountUnknown  = engine.CountUnknown
	AddColumns    = engine.AddColumns
	KeepUnknown   = engine.KeepUnknown
	RejectUnknown = engine.RejectUnknown
)

// Pipeline describes a job. Its builder methods change it and return it, and
// are called before it runs; whatever is wrong with them is reported by Run.
// To make two jobs from one beginning, give each a [Pipeline.Clone].
//
// Options are layered field by field: a method that takes a struct or a map
// changes only what that sets.
type Pipeline struct {
	config  engine.Config
	monitor engine.Monitor
	// stepsAtInto is how many steps it had when it was given its table.
	stepsAtInto int
}

// From starts a pipeline that reads src.
func From(src source.Source) *Pipeline { return &Pipeline{config: engine.Config{Source: src}} }

// Clone returns a pipeline with the same description and no table, which can be changed apart from p.
func (p *Pipeline) Clone() *Pipeline {
	clone := &Pipeline{config: p.config}
	clone.config.Table = nil
	return clone
}

// Transform adds steps that change the rows. The table's columns are then
// taken from the result by name, and cast.
func (p *Pipeline) Transform(transforms ...transform.Transform) *Pipeline {
	p.config.Steps = slices.Concat(p.config.Steps, transforms)
	return p
}

// Where keeps the rows for which condition is true.
func (p *Pipeline) Where(condition transform.Expr) *Pipeline {
	return p.Transform(transform.Filter(condition))
}

// EventTime names the timestamp column that says when a row's event happened,
// and how far out of order the events of one split may be. The column need not
// be in the table, and may be a struct's field, as in "meta.ts".
// It is read at this point among the transforms, so put it
// after one that computes it and before any filter.
func (p *Pipeline) EventTime(column string, delay time.Duration) *Pipeline {
	p.config.EventTime.Column, p.config.EventTime.Delay = column, delay
	p.config.EventTimeAfter = len(p.config.Steps)
	return p
}

// MaxAhead trusts every event that is no further ahead of the clock to move the
// watermark. See source.EventTime for the default.
func (p *Pipeline) MaxAhead(d time.Duration) *Pipeline { p.config.EventTime.MaxAhead = d; return p }

// PartitionBy gives partition keys their values from the event time. Without
// it, each key takes the column of its name.
func (p *Pipeline) PartitionBy(scheme partition.Scheme) *Pipeline {
	p.config.Commit.Scheme = scheme
	return p
}

// Partition gives a partition key one value for all rows. The last call for a key counts.
func (p *Pipeline) Partition(key, value string) *Pipeline {
	others := slices.DeleteFunc(slices.Clone(p.config.Static), func(s engine.StaticKey) bool { return strings.EqualFold(s.Key, key) })
	p.config.Static = append(others, engine.StaticKey{Key: key, Value: value})
	return p
}

// Into names the Hive table to write, as "db.table" or "table".
func (p *Pipeline) Into(cat catalog.Catalog, table string) *Pipeline {
	if cat == nil || table == "" {
		return p.IntoTable(nil)
	}
	return p.IntoTable(commit.Hive(cat, table))
}

// IntoTable gives a table of any kind to write, such as a commit.Directory.
func (p *Pipeline) IntoTable(table commit.Kind) *Pipeline {
	if p.config.Table != nil {
		p.config.Source = repointed{p.config.Source, p.config.Table, table, len(p.config.Steps) > p.stepsAtInto}
	}
	p.config.Table, p.stepsAtInto = table, len(p.config.Steps)
	return p
}

// Overwrite replaces the partitions that get rows, instead of adding to them.
// An unpartitioned table, or a partition whose every key is given by
// [Pipeline.Partition], is replaced even by no rows. The source must end.
func (p *Pipeline) Overwrite() *Pipeline { p.config.Overwrite = true; return p }

// Name names the job in the table's journal. The default is "default". Two
// different jobs from one topic into one table need different names.
func (p *Pipeline) Name(name string) *Pipeline { p.config.Name = name; return p }

// Continues takes over the positions of other jobs, as after a change of name,
// group or cluster. Name each as the refusal did: "name:group@cluster".
func (p *Pipeline) Continues(jobs ...string) *Pipeline {
	p.config.Continues = slices.Concat(p.config.Continues, jobs)
	return p
}

// AddsTo says that this job is meant to read topics that the table already has
// from other jobs, with positions of its own. See also commit.OtherPrograms.
func (p *Pipeline) AddsTo(jobs ...string) *Pipeline {
	p.config.AddsTo = slices.Concat(p.config.AddsTo, jobs)
	return p
}

// Zone sets the time zone of timestamps and partitions. The default is the
// table's, or else UTC; it is never the host's.
func (p *Pipeline) Zone(zone *time.Location) *Pipeline { return p.Commit(commit.Options{Zone: zone}) }

// CheckpointEvery sets how often a stream commits.
func (p *Pipeline) CheckpointEvery(interval time.Duration) *Pipeline {
	p.config.Interval = interval
	return p
}

// Parallelism sets the most goroutines that decode and encode. The default is
// GOMAXPROCS, up to 16.
func (p *Pipeline) Parallelism(n int) *Pipeline { p.config.Parallelism = n; return p }

// DeadLetters sets a bad record aside and goes on. Without it, a bad record
// stops the pipeline. A pipeline with no table reports it to its hook and log.
func (p *Pipeline) DeadLetters() *Pipeline { p.config.DeadLetters = true; return p }

// MaxDeadLetterShare stops the pipeline once dead letters are 100 or more, and
// that share of its recent records, such as 0.5. Those records are not committed.
func (p *Pipeline) MaxDeadLetterShare(share float64) *Pipeline {
	p.config.MaxDeadLetterShare = share
	return p
}

// Evolve says what becomes of the fields of messages that have no column. By
// default the table's hivepipe.schema properties say, or else they are counted.
func (p *Pipeline) Evolve(e Evolution) *Pipeline {
	p.config.Evolution = options.Overlay(p.config.Evolution, e)
	return p
}

// Acknowledge makes a pipeline with no table tell its source how far it has
// read, at each checkpoint and at the end. Kafka then commits the group's offsets.
func (p *Pipeline) Acknowledge() *Pipeline { p.config.Acknowledge = true; return p }

// OnComplete adds policies that run when a partition is complete, after the table's.
func (p *Pipeline) OnComplete(policies ...commit.Policy) *Pipeline {
	return p.Commit(commit.Options{Custom: policies})
}

// Properties takes the place of table properties for this pipeline, such as
// Flink's "sink.partition-commit.delay".
func (p *Pipeline) Properties(properties map[string]string) *Pipeline {
	return p.Commit(commit.Options{Properties: properties})
}

// Commit sets when partitions are complete and what happens then.
func (p *Pipeline) Commit(opts commit.Options) *Pipeline {
	opts.Custom = slices.Concat(p.config.Commit.Custom, opts.Custom)
	p.config.Commit = options.Overlay(p.config.Commit, opts)
	return p
}

// Sink sets the memory budget, the size of files and their formats.
func (p *Pipeline) Sink(opts sink.Options) *Pipeline {
	p.config.Sink = options.Overlay(p.config.Sink, opts)
	return p
}

// Compact merges each partition's small files before it is registered, inside
// the sink's memory budget. The table's auto-compaction does so too.
func (p *Pipeline) Compact(opts compaction.Options) *Pipeline {
	p.config.Compaction = new(options.Overlay(*cmp.Or(p.config.Compaction, &compaction.Options{}), opts))
	return p
}

// Hooks sets functions that are told of events.
func (p *Pipeline) Hooks(hooks Hooks) *Pipeline {
	p.config.Hooks = options.Overlay(p.config.Hooks, hooks)
	return p
}

// Logger sets the logger. The default sends only warnings to slog.Default, so
// that an outage which the pipeline waits out is never silent.
func (p *Pipeline) Logger(logger *slog.Logger) *Pipeline {
	return p.Commit(commit.Options{Logger: logger})
}

// Clock sets what tells the time, such as the Now of a [ManualClock] in a test.
// Checkpoints still come by the real clock, or by [Pipeline.Flush].
func (p *Pipeline) Clock(now func() time.Time) *Pipeline { return p.Commit(commit.Options{Now: now}) }
