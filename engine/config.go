package engine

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
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// DefaultInterval is how often a stream commits.
const DefaultInterval = 30 * time.Second

// Config describes a job. Source is required, and so is Table unless the rows
// are only read. Whatever else is left zero has its default.
type Config struct {
	Source source.Source
	// Steps change the rows. The table's columns are then taken from the result by name, and cast.
	Steps []transform.Transform
	// EventTime is read after the first EventTimeAfter of the steps.
	EventTime      source.EventTime
	EventTimeAfter int

	Table commit.Kind
	// Static gives partition keys one value for all rows.
	Static []StaticKey
	// Overwrite replaces the partitions that get rows. The source must end.
	Overwrite bool

	// Evolution says what becomes of fields that have no column.
	Evolution Evolution

	// Name is commit.DefaultPipeline by default. Continues and AddsTo name other
	// jobs, as in commit.Job.
	Name              string
	Continues, AddsTo []string

	// Interval is the time between checkpoints.
	Interval time.Duration
	// Parallelism is the most goroutines that [Run] decodes and encodes on.
	// The default is GOMAXPROCS, up to 16.
	Parallelism int
	// DeadLetters sets a bad record aside and goes on.
	DeadLetters bool
	// MaxDeadLetterShare, between 0 and 1, stops the job before it commits more
	// than that share of its recent records as dead letters.
	MaxDeadLetterShare float64
	// Acknowledge makes a read with no table tell its source how far it has come.
	Acknowledge bool

	// Commit also holds what the whole job goes by: the Scheme, Zone, clock and Logger.
	Commit commit.Options
	Sink   sink.Options
	// Compaction, if it is not nil, turns compaction on whatever the table says.
	Compaction *compaction.Options

	Hooks Hooks
	// Monitor keeps the job's status. It may be nil.
	Monitor *Monitor

	// common is set by a [Runner].
	common *source.Common
}

// StaticKey is a partition key with one value for all rows.
type StaticKey struct{ Key, Value string }

// job is a Config with its defaults.
type job struct {
	Config
	logger *slog.Logger
	now    func() time.Time
	// revision is that of the user's own steps, before the engine adds any.
	revision commit.Revision
	// started is that of the first opening of the table.
	started commit.Start
	// learned holds the columns that the source is to gain when it is next opened.
	learned catalog.Schema
	// member is nil unless the job is a runner's.
	member *member
	// unfit is the table, if it opened last time but the source or the steps did not.
	unfit *commit.Table
}

// resolve fills in the defaults, and lists what is wrong.
func (c Config) resolve(needsTable bool) (*job, error) {
	if len(c.Commit.Scheme) == 0 {
		c.Commit.Scheme = c.Sink.Scheme
	}
	c.EventTime.Column = cmp.Or(c.EventTime.Column, c.Sink.EventTime)
	var errs []error
	fail := func(wrong bool, message string) {
		if wrong {
			errs = append(errs, errors.New("hivepipe: "+message))
		}
	}
	fail(c.Source == nil, "the pipeline has no source")
	fail(needsTable && c.Table == nil, "the pipeline has no table: call Into, or read it with Batches, Rows or Print")
	fail(len(c.Commit.Scheme) > 0 && c.EventTime.Column == "", "PartitionBy needs EventTime")
	fail(len(c.Sink.Scheme) > 0 && !slices.Equal(c.Sink.Scheme, c.Commit.Scheme), "the sink has another scheme than the pipeline")
	fail(c.Sink.EventTime != "" && !strings.EqualFold(c.Sink.EventTime, c.EventTime.Column), "the sink has another event time than the pipeline")
	fail(c.EventTime.Delay < 0 || c.EventTime.MaxAhead < 0, "the event time's delay or limit is negative")
	fail(c.EventTimeAfter < 0 || c.EventTimeAfter > len(c.Steps), "EventTimeAfter is not a place among the steps")
	fail(c.Interval < 0, "the checkpoint interval is negative")
	fail(c.Parallelism < 0, "the parallelism is negative")
	fail(c.MaxDeadLetterShare < 0 || c.MaxDeadLetterShare > 1, "the share of dead letters is not between 0 and 1")
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}

	c.Name = cmp.Or(c.Name, commit.DefaultPipeline)
	c.Interval = cmp.Or(c.Interval, DefaultInterval)
	c.Parallelism = cmp.Or(c.Parallelism, min(runtime.GOMAXPROCS(0), 16))
	c.Sink = c.Sink.WithBudget()
	c.Monitor = cmp.Or(c.Monitor, new(Monitor))
	// An outage that the pipeline waits out must never be silent.
	c.Commit.Logger = cmp.Or(c.Commit.Logger, slog.New(warnings{slog.Default().Handler()})).With("pipeline", c.Name)
	if c.Table != nil {
		c.Commit.Logger = c.Commit.Logger.With("table", c.Table.Name())
	}
	if c.Commit.Now == nil {
		c.Commit.Now = time.Now
	}
	return &job{Config: c, logger: c.Commit.Logger, now: c.Commit.Now, revision: c.revision()}, nil
}

func (j *job) identity() commit.Job {
	return commit.Job{Name: j.Name, Revision: j.revision, Started: j.started, Continues: j.Continues, AddsTo: j.AddsTo}
}
