package decoding

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/drift"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/options"
)

const (
	// A decoder counts this many unknown fields by name, if their names are no longer.
	maxUnknownNames = 500
	maxNameLength   = 256
)

// Counter counts a field that has no column. A decoder keeps it beside its own
// note of the field, so that counting is one addition.
type Counter struct {
	n        int64
	path     format.Path
	declared bool
}

// Declared reports whether the field has a column after all, which is not being decoded.
func (c *Counter) Declared() bool { return c.declared }

// unknowns is the part of [Rows] that deals with fields that have no column.
type unknowns struct {
	format.UnknownFields
	paths map[*column.Builder]format.Path

	counters          []*Counter
	named             map[string]*Counter // by their paths, with NULs between the names
	key               []byte
	unnamed, declared Counter
	declaredBefore    int64 // declared.n after the last row

	unmatched, pendingUnmatched int64 // pending is of the message under way
	refusal                     error // of the message under way

	displaced []string // columns, by any message so far

	keptColumn int // or -1
	kept       []byte

	found, pending fieldSet
	wider          fieldSet
	expected       map[string]catalog.Type // by path in lower case, for fields of a stated logical type
}

func (r *Rows) prepareUnknowns(opts format.UnknownFields) error {
	u := &r.unknown
	*u = unknowns{UnknownFields: opts, named: map[string]*Counter{}, paths: map[*column.Builder]format.Path{}, keptColumn: -1}
	u.declared.declared = true
	for i, b := range r.Columns {
		u.notePaths(b, format.Path{r.schema[i].Name})
	}
	r.Inspects = opts.Action != format.CountUnknown
	if opts.Action != format.KeepUnknown {
		return nil
	}
	if u.keptColumn = r.schema.Index(opts.Column); u.keptColumn < 0 || r.schema[u.keptColumn].Type.Kind != catalog.String {
		return fmt.Errorf("unknown fields are to be kept in %s, which must be a column of type string", opts.Column)
	}
	return nil
}

func (u *unknowns) notePaths(b *column.Builder, path format.Path) {
	u.paths[b] = path
	for i, child := range b.Children {
		if t := b.Type(); t.Kind == catalog.Struct {
			u.notePaths(child, append(slices.Clip(path), t.Fields[i].Name))
		} else {
			u.notePaths(child, path)
		}
	}
}

// Counter returns the one for a field of the struct that parent builds, or of
// the row if that is nil.
func (r *Rows) Counter(parent *column.Builder, name []byte) *Counter {
	u := &r.unknown
	if parent == nil && len(u.Declared) > 0 {
		respelled := drift.ColumnName(string(name))
		if slices.ContainsFunc(u.Declared, func(c string) bool { return strings.EqualFold(c, string(name)) || strings.EqualFold(c, respelled) }) {
			return &u.declared
		}
	}
	u.key = u.key[:0]
	for _, step := range u.paths[parent] {
		u.key = append(append(u.key, step...), 0)
	}
	u.key = append(u.key, name[:min(len(name), maxNameLength+1)]...)
	if c := u.named[string(u.key)]; c != nil {
		return c
	}
	if len(name) > maxNameLength || len(u.counters) == maxUnknownNames {
		return &u.unnamed
	}
	c := &Counter{path: u.pathOf(parent, string(name))}
	u.named[string(u.key)], u.counters = c, append(u.counters, c)
	return c
}

// Count counts a field, unless c is nil, and reports whether it is to be given to [Rows.Inspect].
func (r *Rows) Count(c *Counter) bool {
	if c == nil {
		return false
	}
	c.n++
	return r.Inspects && !c.declared
}

func (u *unknowns) pathOf(parent *column.Builder, name string) format.Path {
	return append(slices.Clip(u.paths[parent]), name)
}

// Value is that of an unknown field. Only the method that is needed is called.
type Value interface {
	// Infer returns the type of a column for it, of the kind Unknown if it gives no hint.
	Infer() catalog.Type
	// AppendJSON spells it.
	AppendJSON(dst []byte) []byte
}

// Inspect does more than count an unknown field, when [Rows.Count] says so.
// The field is in the next row of parent, or else of the batch.
func (r *Rows) Inspect(parent *column.Builder, name string, v Value) {
	switch u := &r.unknown; {
	case u.refusal != nil:
	case u.Action == format.RejectUnknown:
		u.refusal = &format.RecordError{Field: r.placeOf(parent, name), Err: r.noColumn(parent, name)}
	case u.Action == format.KeepUnknown:
		u.kept = append(literal.AppendQuoted(append(u.kept, ','), r.placeOf(parent, name)), ':')
		u.kept = v.AppendJSON(u.kept)
	default:
		if t, known := drift.Settle(v.Infer()); known {
			path := u.pathOf(parent, drift.ColumnName(name))
			u.pending.add(path, u.asExpected(path, t))
		}
		if u.pending.width > u.Room {
			u.refusal = &format.RecordError{Field: r.placeOf(parent, name), Err: fmt.Errorf(
				"the table has room for %d more columns, and the message needs more: raise hivepipe.schema.max-columns", u.Room)}
		}
	}
}

func (r *Rows) noColumn(parent *column.Builder, name string) error {
	fields := r.schema
	if parent != nil {
		fields = parent.Type().Fields
	}
	hint := options.Resembling(name[:min(len(name), maxNameLength)], fields.Names())
	if hint != "" {
		hint = "; the nearest is " + hint
	}
	return fmt.Errorf("it has no column, and unknown fields are rejected%s", hint)
}

// placeOf returns where in the row a field of parent is, such as "items[1].size".
func (r *Rows) placeOf(parent *column.Builder, name string) string {
	if parent == nil {
		return name
	}
	return r.place(&fault{b: parent, row: parent.Len()}) + "." + name
}

// Displace notes that a field would fill a column, if it did not fit another better.
func (r *Rows) Displace(column string) {
	if u := &r.unknown; !slices.Contains(u.displaced, column) {
		u.displaced = append(u.displaced, column)
	}
}

var errCollision = errors.New("two fields of the message go to this column, since their names differ only in punctuation")

// Collide notes that a field is passed over because another has filled b.
func (r *Rows) Collide(b *column.Builder) {
	u := &r.unknown
	u.unnamed.n++
	if r.Inspects && u.refusal == nil {
		u.refusal = &format.RecordError{Field: u.paths[b].String(), Err: errCollision}
	}
}

// EndRow ends a row of a format that matches fields by name. If the decoder is
// not sure that one had a column, the columns are looked at.
func (r *Rows) EndRow(row int, matched bool) {
	if !matched || r.Inspects {
		r.endRow(row, matched)
	}
	r.unknown.declaredBefore = r.unknown.declared.n
}

func (r *Rows) endRow(row int, matched bool) {
	u := &r.unknown
	matched = matched || u.declared.n > u.declaredBefore
	for i := 0; !matched && i < len(r.Columns); i++ {
		matched = r.Columns[i].Len() > row
	}
	if !matched {
		u.pendingUnmatched++
	}
	r.storeKept(row)
}

// EndUnmatchedRow ends a row whose columns hold only defaults.
func (r *Rows) EndUnmatchedRow(row int) {
	r.unknown.pendingUnmatched++
	r.storeKept(row)
}

func (r *Rows) storeKept(row int) {
	u := &r.unknown
	if len(u.kept) == 0 {
		return
	}
	b := r.Columns[u.keptColumn]
	if b.Len() > row { // the message has a field of the column's own name
		u.kept = append(literal.AppendQuoted(append(u.kept, ','), u.Column), ':')
		u.kept = literal.AppendQuoted(u.kept, string(b.Bytes(row)))
		b.Truncate(row)
	}
	b.Pad(row)
	u.kept[0] = '{'
	u.kept = append(u.kept, '}')
	b.AppendString(strings.ToValidUTF8(string(u.kept), "\ufffd"))
	r.Expand(len(u.kept))
	u.kept = u.kept[:0]
}

// accept takes in what was noted about a readable message.
func (u *unknowns) accept() {
	u.unmatched += u.pendingUnmatched
	// Past the table's room, more are of no use: the batch will be read again.
	for i := 0; i < len(u.pending.fields) && u.found.width <= 2*u.Room+maxUnknownNames; i++ {
		u.found.add(u.pending.fields[i].Path, u.pending.fields[i].Type)
	}
	u.forget()
}

// forget drops what was noted about the message under way.
func (u *unknowns) forget() {
	u.pendingUnmatched, u.refusal, u.kept = 0, nil, u.kept[:0]
	u.pending.reset()
}

// report returns the drift of the batch, before its columns are padded, and starts afresh.
func (r *Rows) report() format.Drift {
	u := &r.unknown
	d := format.Drift{Unnamed: u.unnamed.n, Unmatched: u.unmatched, Displaced: u.displaced, New: u.found.fields, Wider: u.wider.fields}
	u.unnamed.n, u.unmatched, u.found, u.wider = 0, 0, fieldSet{}, fieldSet{}
	if len(u.counters) > 0 {
		r.findEnvelope(&d)
	}
	for _, c := range u.counters {
		if c.n > 0 {
			d.Unknown = append(d.Unknown, format.FieldCount{Path: c.path, Count: c.n})
			c.n = 0
		}
	}
	for i, b := range r.Columns {
		if b.Len() == 0 {
			d.Absent = append(d.Absent, r.schema[i].Name)
		}
	}
	return d
}

// findEnvelope notes the format that would unwrap the rows. A change log's envelope may have
// a key with a column's name, such as Canal's "id", which does not make it match.
func (r *Rows) findEnvelope(d *format.Drift) {
	named := r.unknown.named
	ofAll := r.Envelopes.Find(func(key string) bool { return named[key] != nil && named[key].n >= int64(r.rows) })
	if r.rows > 0 && ofAll != "" && ofAll != drift.ConnectEnvelope {
		d.Unmatched, d.Envelope = int64(r.rows), ofAll
	} else if d.Unmatched > 0 {
		d.Envelope = r.Envelopes.Find(func(key string) bool { return named[key] != nil })
	}
}

// Drift implements [format.DriftReporter].
func (r *Rows) Drift() format.Drift { return r.drift }

// fieldSet gathers fields in the order in which they first occur, merging their types.
type fieldSet struct {
	fields []format.Field
	index  map[string]int
	width  int
}

func (s *fieldSet) add(path format.Path, t catalog.Type) {
	if s.index == nil {
		s.index = map[string]int{}
	}
	key := strings.Join(path, "\x00")
	if i, ok := s.index[key]; ok {
		s.width -= drift.Width(s.fields[i].Type)
		t = drift.Merge(s.fields[i].Type, t)
		s.fields[i].Type = t
	} else {
		s.index[key] = len(s.fields)
		s.fields = append(s.fields, format.Field{Path: path, Type: t})
	}
	s.width += drift.Width(t)
}

func (s *fieldSet) reset() {
	if len(s.fields) > 0 {
		s.fields, s.width = s.fields[:0], 0
		clear(s.index)
	}
}
