package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/extractor"
	"github.com/hivepipe/hivepipe/internal/options"
	"github.com/hivepipe/hivepipe/partition"
)

// Defaults of [Options].
const (
	DefaultIdleTimeout         = time.Minute
	DefaultDeadLetterRetention = 30 * 24 * time.Hour
)

// Options says how partitions are committed. What is left zero is taken from
// the table's properties, under Flink's keys, or else has its default.
type Options struct {
	// Trigger says when a partition's policies run. If neither it nor the
	// table says, a partition is registered as soon as it has data, and the
	// other policies run when the watermark passes its end.
	Trigger Trigger
	// Policies run in order. The default is [Metastore], then [SuccessFile].
	Policies []Policy
	// Custom policies run where the table's policy list says "custom", or
	// else after the others.
	Custom []Policy
	// Extractor tells a partition's time. The default is the table's pattern,
	// or else Scheme, or else the first partition value.
	Extractor partition.Extractor
	// Scheme is the one that the rows are partitioned by, if any.
	Scheme partition.Scheme
	// Zone governs partition values and times. The default is the table's
	// watermark-time-zone, or the zone in its journal, or UTC; never the host's.
	Zone *time.Location

	// IdleTimeout is how long a split that is caught up must be quiet before
	// the watermark stops waiting for it.
	IdleTimeout time.Duration
	// FollowClock lets the watermark follow the clock while every split is
	// idle. With a Scheme, the empty partitions that it passes are committed too.
	FollowClock bool

	// DeadLetterRetention is how long dead letters are kept.
	DeadLetterRetention time.Duration
	// Properties take the place of the table's, as Flink's OPTIONS hints do.
	Properties map[string]string
	// BeforeRegister is called with a partition that is complete but not yet
	// registered, which is the cheapest time to compact it. If it returns
	// false, the partition's policies wait for the next checkpoint.
	BeforeRegister func(context.Context, catalog.Partition) bool

	// Now tells the time. Nil means time.Now.
	Now func() time.Time
	// Logger is told of events. Nil logs nothing.
	Logger *slog.Logger
}

// Trigger says when the policies of a partition that has gained files run.
type Trigger struct {
	kind  triggerKind
	delay time.Duration
}

type triggerKind uint8

const (
	automatic triggerKind = iota
	processTime
	partitionStart
	partitionEnd
)

// ProcessTime fires once the clock is delay past the partition's first new file.
func ProcessTime(delay time.Duration) Trigger { return Trigger{processTime, delay} }

// PartitionEnd fires once the watermark is delay past the partition's end. It
// is the trigger of a table that says partition-time and has no delay key.
func PartitionEnd(delay time.Duration) Trigger { return Trigger{partitionEnd, delay} }

// PartitionStart fires once the watermark is more than delay past the
// partition's start, as Flink's partition-time does. An hour is complete only
// with a delay of an hour.
func PartitionStart(delay time.Duration) Trigger { return Trigger{partitionStart, delay} }

// resolve fills in what o leaves to the table or to the defaults.
func (o Options) resolve(table catalog.Table) (Options, error) {
	set := options.New(table.Properties)
	o.Trigger = cmp.Or(o.Trigger, parseTrigger(set))
	o.Policies = o.parsePolicies(set)
	o.Extractor = o.parseExtractor(set, table.PartitionKeys.Names())
	var zone *time.Location
	set.Zone("sink.partition-commit.watermark-time-zone", &zone)
	o.Zone = cmp.Or(o.Zone, zone)

	o.IdleTimeout = cmp.Or(o.IdleTimeout, DefaultIdleTimeout)
	o.DeadLetterRetention = cmp.Or(o.DeadLetterRetention, DefaultDeadLetterRetention)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	err := set.Err("sink.partition-commit.", extractor.Family)
	if min(o.Trigger.delay, o.IdleTimeout, o.DeadLetterRetention) < 0 {
		err = errors.Join(err, errors.New("a delay, idle timeout or retention is negative"))
	}
	if o.Zone != nil && o.Zone.String() == "" {
		err = errors.Join(err, errors.New(`the zone has no name for the journal to record: give it one, such as "GMT+08:00"`))
	}
	if o.Zone != nil && o.Zone.String() == "Local" {
		err = errors.Join(err, errors.New("time.Local differs from host to host: name the zone"))
	}
	return o, err
}

const policyKey = "sink.partition-commit.policy.kind"

func parseTrigger(set *options.Set) Trigger {
	var t Trigger
	_, hasPolicy := set.Raw(policyKey)
	hasDelay := set.Duration("sink.partition-commit.delay", &t.delay)
	if hasPolicy || hasDelay {
		t.kind = processTime
	}
	options.Choice(set, "sink.partition-commit.trigger", &t.kind,
		map[string]triggerKind{"process-time": processTime, "partition-time": partitionEnd})
	if t.kind == partitionEnd && hasDelay {
		return PartitionStart(t.delay)
	}
	return t
}

func (o Options) parsePolicies(set *options.Set) []Policy {
	set.Accept("sink.partition-commit.policy.class", "sink.partition-commit.policy.class.parameters")
	kinds, marker := "metastore,success-file", SuccessFile{}
	set.String(policyKey, &kinds)
	set.String("sink.partition-commit.success-file.name", &marker.Name)
	if o.Policies != nil {
		return slices.Concat(o.Policies, o.Custom)
	}
	var policies []Policy
	custom := o.Custom
	for kind := range strings.SplitSeq(kinds, ",") {
		switch strings.ToLower(strings.TrimSpace(kind)) {
		case "":
		case "metastore":
			policies = append(policies, Metastore{})
		case "success-file":
			policies = append(policies, marker)
		case "custom":
			if len(o.Custom) == 0 {
				set.Fail(policyKey, errors.New("a custom policy is a Java class: pass a Go one in Options.Custom"))
			}
			policies, custom = append(policies, custom...), nil
		default:
			set.Fail(policyKey, fmt.Errorf("%q is not one of metastore, success-file, custom", kind))
		}
	}
	return append(policies, custom...)
}

func (o Options) parseExtractor(set *options.Set, keys []string) partition.Extractor {
	stated := extractor.Read(set)
	switch {
	case o.Extractor != nil:
		return o.Extractor
	case len(o.Scheme) > 0 && stated.Pattern == partition.Pattern{}:
		return o.Scheme
	}
	return stated.For(keys, "Options.Extractor")
}
