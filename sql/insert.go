package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/options"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/sql/internal/syntax"
	"github.com/hivepipe/hivepipe/transform"
)

// insert is an INSERT that is ready to run.
type insert struct {
	Job
	at    position
	ended atomic.Bool
}

func (i *insert) end() { i.ended.Store(true) }

func (i *insert) run(ctx context.Context, tx *hivepipe.Tx) error {
	defer i.end()
	if tx != nil {
		return locate(i.at, tx.Write(ctx, i.Pipeline))
	}
	return locate(i.at, i.Pipeline.Run(ctx))
}

// insertAll plans all of the INSERTs, or none.
func (s *session) insertAll(ctx context.Context, in *script, statements []*syntax.Insert) (inserts []*insert, _ error) {
	before := slices.Clone(s.loads)
	for _, statement := range statements {
		next, err := s.insert(ctx, in, statement)
		if err != nil {
			s.loads = before
			return nil, locate(statement.Pos, err)
		}
		inserts = append(inserts, next)
	}
	return inserts, nil
}

func (s *session) insert(ctx context.Context, in *script, statement *syntax.Insert) (*insert, error) {
	target, hints, err := s.target(ctx, statement)
	if err != nil {
		return nil, locate(statement.Table.Pos, err)
	}
	static, err := s.partitionValues(ctx, target.Table, statement.Partition)
	if err != nil {
		return nil, err
	}
	open := slices.DeleteFunc(target.Schema(), func(c catalog.Column) bool { _, given := static[c.Name]; return given })
	fed, err := listed(open, statement.Columns)
	if err != nil {
		return nil, err
	}
	p := s.newPlanner(ctx)
	p.zoneOfTable = s.settings.zone == nil
	r, outputs, err := p.feed(statement.Query, fed)
	if err != nil {
		return nil, err
	}
	for _, c := range open {
		if fed.Index(c.Name) < 0 {
			outputs = append(outputs, transform.Null(c.Type).As(c.Name))
		}
	}
	alone := statement.Overwrite || in.tx != nil
	if r.endless && alone {
		return nil, fmt.Errorf("%s never ends, so it cannot overwrite a table or be written in a transaction", r.name)
	}
	if err := p.checkMode(r); err != nil {
		return nil, err
	}

	pipeline := p.pipeline(r, outputs).Properties(hints.values).Into(target.catalog, target.name.String())
	for key, value := range static {
		pipeline.Partition(key, value)
	}
	if statement.Overwrite {
		pipeline.Overwrite()
	}
	planned := &insert{at: statement.Pos, Job: Job{Pipeline: pipeline, Table: target.name.String(), Line: statement.Pos.Line, Endless: r.endless}}
	if r.topics == nil || alone {
		return planned, nil
	}
	return planned, s.claim(load{
		topics: r.topics, table: target.name, pipeline: cmp.Or(s.settings.name, commit.DefaultPipeline),
		text: statement.Text(), script: in, insert: planned,
	})
}

func (s *session) target(ctx context.Context, statement *syntax.Insert) (target object, hints properties, err error) {
	if target, err = s.findPath(ctx, statement.Table); err != nil {
		return target, hints, err
	}
	if target.IsGeneric() && target.View == "" {
		return target, hints, fmt.Errorf("%s is a connector's table, and hivepipe writes only Hive tables", target.name)
	}
	if hints, err = propertiesOf(statement.Hints); err != nil {
		return target, hints, err
	}
	if err := cmp.Or(target.Writable(), hints.checkSpelling()); err != nil {
		return target, hints, err
	}
	written := target.With(hints.values)
	_, err = sink.Schema(written, sink.Options{})
	return target, hints, hints.locate(cmp.Or(checkWriting(written), err))
}

// listed returns the columns that a column list names, or all if there is none.
func listed(open catalog.Schema, names []syntax.Name) (fed catalog.Schema, _ error) {
	if names == nil {
		return open, nil
	}
	for _, n := range names {
		i := open.Index(n.Text)
		if i < 0 {
			return nil, errorf(n.Pos, "no column %s is left to fill; the nearest is %s", n.Text, options.Nearest(n.Text, open.Names()))
		} else if fed.Index(n.Text) >= 0 {
			return nil, errorf(n.Pos, "column %s is listed twice", n.Text)
		}
		fed = append(fed, open[i])
	}
	return fed, nil
}

// feed plans a query whose columns fill the target's, by position.
func (p *planner) feed(q *syntax.Query, target catalog.Schema) (r *relation, outputs []transform.Expr, err error) {
	if q.Values != nil && q.Limit == nil {
		r, err = p.values(q.Values, target)
	} else {
		r, err = p.query(q)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(r.columns) != len(target) {
		return nil, nil, errorf(q.Pos, "the query gives %d columns, where %d are wanted: %s",
			len(r.columns), len(target), strings.Join(target.Names(), ", "))
	}
	for i, c := range r.columns {
		e, err := p.assign(c, target[i])
		if at := q.Pos; err != nil {
			if q.Select != nil && len(q.Select.Items) == len(target) {
				at = q.Select.Items[i].Expr.Pos
			}
			return nil, nil, locate(at, err)
		}
		outputs = append(outputs, e.As(target[i].Name))
	}
	return r, outputs, nil
}

// assign checks that a value can fill a column. The pipeline does the cast, in
// which structs match by name, so here they are given the column's names.
func (p *planner) assign(c column, to catalog.Column) (transform.Expr, error) {
	if _, err := p.typeOf(c.expr.Cast(to.Type)); err != nil {
		if cause, ok := errors.AsType[*transform.ExprError](err); ok {
			err = cause.Err
		}
		return c.expr, fmt.Errorf("column %s: %w", to.Name, err)
	}
	if renamed := withNames(c.typ, to.Type); !renamed.Equal(c.typ) {
		return c.expr.Cast(renamed), nil
	}
	return c.expr, nil
}

// withNames returns t with the field names of another type of its shape.
func withNames(t, names catalog.Type) catalog.Type {
	if t.Kind == catalog.Unknown {
		return names
	}
	if t.Kind == names.Kind && len(t.Fields) == len(names.Fields) {
		t.Fields = slices.Clone(t.Fields)
		for i, f := range names.Fields {
			t.Fields[i] = catalog.Column{Name: f.Name, Type: withNames(t.Fields[i].Type, f.Type)}
		}
	}
	return t
}

// topics is what a source that keeps positions reads.
type topics struct {
	cluster string
	names   []string
	pattern string
}

func (t *topics) has(name string) bool {
	matches, _ := regexp.MatchString("^(?:"+t.pattern+")$", name) // the source has checked it
	return matches || slices.Contains(t.names, name)
}

func (t *topics) overlap(other *topics) bool {
	return t.cluster == other.cluster &&
		(t.pattern != "" && t.pattern == other.pattern || slices.ContainsFunc(t.names, other.has) || slices.ContainsFunc(other.names, t.has))
}

// load is an INSERT that keeps its positions in a table's journal.
type load struct {
	topics   *topics
	table    name
	pipeline string
	text     string
	script   *script
	insert   *insert
}

// claim refuses a load that would share its positions with another, and so skip
// what that one has read. The same statement may be run again once it has ended.
func (s *session) claim(next load) error {
	for i, l := range s.loads {
		switch {
		case l.table != next.table || l.pipeline != next.pipeline || !l.topics.overlap(next.topics):
		case l.text == next.text && l.script != next.script && l.insert.ended.Load():
			s.loads[i] = next
			return nil
		default:
			return fmt.Errorf("the INSERT at line %d also loads %s into %s as pipeline %q, and the two would share their positions; "+
				"SET 'pipeline.name' to another name before this one", l.insert.Line,
				strings.Join(next.topics.names, ", ")+next.topics.pattern, next.table, next.pipeline)
		}
	}
	s.loads = append(s.loads, next)
	return nil
}
