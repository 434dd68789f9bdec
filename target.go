package hivepipe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/compaction"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/transform"
)

// target is a flow that is open together with its table.
type target struct {
	*flow
	monitor   *monitor
	table     *commit.Table
	sinkOpts  sink.Options
	emptied   [][]string // the partition, if any, that an overwrite replaces even with no rows
	compactor *compaction.Compactor
	compacts  bool // whether this pipeline starts compactions, and not only finishes them
}

// openTarget opens the table and then the flow. Positions are kept only if
// resumes is set. If known is not nil, the table's other columns have been
// added while running, and are NULL unless the flow supplies them.
func (j *job) openTarget(ctx context.Context, m *monitor, resumes bool, known catalog.Schema) (_ *target, err error) {
	t := &target{monitor: m, sinkOpts: j.sink}
	opts := j.commit
	opts.Scheme, opts.Zone, opts.Logger, opts.Now = j.scheme, cmp.Or(j.zone, opts.Zone), j.logger, j.now
	opts.Properties = catalog.Table{Properties: opts.Properties}.With(j.properties).Properties
	opts.Custom = slices.Concat(opts.Custom, j.policies)
	opts.BeforeRegister = func(ctx context.Context, p catalog.Partition) bool {
		own := j.commit.BeforeRegister
		return (!t.compacts || t.compactor.BeforeRegister(ctx, p)) && (own == nil || own(ctx, p))
	}
	if t.table, err = commit.Open(ctx, j.catalog, j.table, opts); err != nil {
		return nil, err
	}
	def := t.table.Definition()
	if err := t.openCompactor(ctx, j, opts.Properties); err != nil {
		return nil, err
	}
	if len(j.scheme) > 0 {
		t.sinkOpts.Scheme, t.sinkOpts.EventTime = j.scheme, j.eventTime.Column
	}
	want, err := sink.Schema(def, t.sinkOpts)
	if err != nil {
		return nil, err
	}
	if t.emptied, err = j.staticPartition(def); err != nil {
		return nil, err
	}
	sourceOpts := source.Options{Env: format.Env{Zone: t.table.Zone()}, Schema: j.suggest(def)}
	if resumes && !j.overwrite {
		sourceOpts.Consumer = def.FullName() + "." + j.name
	}
	t.flow, err = j.openFlow(ctx, sourceOpts, func(have catalog.Schema) (steps []transform.Transform) {
		for _, s := range j.static {
			steps = append(steps, transform.With(s.key, s.expr()))
		}
		for _, c := range def.Columns {
			if known != nil && known.Index(c.Name) < 0 && have.Index(c.Name) < 0 {
				steps = append(steps, transform.With(c.Name, transform.Null(c.Type)))
			}
		}
		return append(steps, transform.Conform(want))
	})
	if err != nil {
		return nil, fmt.Errorf("pipeline into %s: %w", def.FullName(), err)
	}
	return t, nil
}

func (s staticKey) expr() transform.Expr {
	if s.value == "" || s.value == partition.Default {
		return transform.Null(catalog.String.Type())
	}
	return transform.Lit(s.value)
}

// suggest returns the schema for a source that has none: the columns that the
// table needs from it.
func (j *job) suggest(table catalog.Table) catalog.Schema {
	schema := slices.DeleteFunc(slices.Clone(table.Schema()), func(c catalog.Column) bool {
		return j.scheme.Gives(c.Name) || j.staticKey(c.Name) != nil
	})
	if name := j.eventTime.Column; name != "" && j.timedAfter == 0 && schema.Index(name) < 0 {
		schema = append(schema, catalog.Column{Name: name, Type: catalog.Timestamp.Type()})
	}
	return schema
}

func (j *job) staticKey(name string) *staticKey {
	if i := slices.IndexFunc(j.static, func(s staticKey) bool { return strings.EqualFold(s.key, name) }); i >= 0 {
		return &j.static[i]
	}
	return nil
}

// openCompactor gives compaction a quarter of the memory budget, if it is on.
func (t *target) openCompactor(ctx context.Context, j *job, properties map[string]string) (err error) {
	if t.compacts, err = compaction.Enabled(t.table.Definition()); err != nil {
		return err
	}
	var opts compaction.Options
	if j.compaction != nil {
		opts, t.compacts = *j.compaction, true
	}
	if t.compacts {
		budget := cmp.Or(j.sink.Memory, sink.DefaultMemory)
		opts.Memory = min(cmp.Or(opts.Memory, budget/4), budget/2)
		t.sinkOpts.Memory = budget - opts.Memory
	}
	progress := opts.Progress
	opts.Progress = func(r compaction.Result) {
		t.monitor.compacted(j, r)
		tell(progress, r)
	}
	if opts.Formats == nil {
		opts.Formats = j.sink.Formats
	}
	opts.Properties = catalog.Table{Properties: properties}.With(opts.Properties).Properties
	opts.Zone, opts.Allocator, opts.Now, opts.Logger, opts.DryRun = t.table.Zone(), j.sink.Allocator, j.now, j.logger, false
	t.compactor, err = compaction.Open(ctx, j.catalog, j.table, opts)
	return err
}

// writeTo returns a passage into a new sink, which the caller closes.
func (t *target) writeTo(ctx context.Context, w *commit.Writer) (*passage, *sink.Sink, error) {
	out, err := sink.New(ctx, w, t.sinkOpts)
	if err != nil {
		return nil, nil, err
	}
	return t.into(out.Write, func(letter commit.DeadLetter) error { return out.Reject(t.name, letter) }), out, nil
}

// staticPartition checks the keys that are given a value. If that is all of
// them it returns their partition, spelled as the sink would spell it.
func (j *job) staticPartition(table catalog.Table) ([][]string, error) {
	keys := table.PartitionKeys
	values := make([]string, len(keys))
	for _, s := range j.static {
		i := keys.Index(s.key)
		if i < 0 || j.scheme.Gives(s.key) {
			return nil, fmt.Errorf("table %s has no partition key %s that can be given a value", table.FullName(), s.key)
		}
		var err error
		if values[i], err = partition.Value(keys[i].Type, s.value); err != nil {
			return nil, fmt.Errorf("partition key %s of %s: %w", keys[i].Name, table.FullName(), err)
		}
	}
	if len(j.static) < len(keys) {
		return nil, nil
	}
	if len(keys) > 0 {
		if _, err := table.PartitionName(values...); err != nil {
			return nil, err
		}
	}
	return [][]string{values}, nil
}
