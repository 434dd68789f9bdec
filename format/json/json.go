// Package json decodes JSON messages straight into columns.
//
// A message is an object, an array of objects, or several of either in a row,
// and each object is a row. Keys match columns and struct fields in any case;
// if two keys match one, the exact spelling wins, and otherwise the last.
// Keys that match nothing are counted. A schema registry's id in front of a
// message is passed over.
//
// [Connect] and [ChangeLog] read the envelopes of Kafka Connect, Debezium,
// Canal and Maxwell.
//
// A value that its column cannot hold is an error, never a silent NULL or a
// truncation. The [manual] lists what each type accepts.
//
// [manual]: https://github.com/hivepipe/hivepipe/blob/main/docs/message-formats.md
package json

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/internal/decoding"
	"github.com/hivepipe/hivepipe/internal/drift"
	"github.com/hivepipe/hivepipe/internal/options"
)

// Format is the JSON message format. Its zero value is ready to use.
type Format struct {
	// IgnoreParseErrors keeps a row that has a bad value, with NULL in its
	// place, and lets a pipeline go on after a message that is not JSON.
	// Both are still reported.
	IgnoreParseErrors bool
	// FailOnMissingField makes it an error for an object to lack the key of a
	// column or struct field. A key whose value is null is not missing.
	FailOnMissingField bool
	// EpochUnit is what a number in a timestamp column counts since 1970:
	// time.Second, Millisecond, Microsecond or Nanosecond. Zero makes such a
	// number an error, as a wrong guess would file rows under the wrong year.
	EpochUnit time.Duration
	// LogicalTypes says how single columns are encoded, by their names or by
	// paths such as "order.placed". A type is one of Avro's, such as "date" for
	// days since 1970, "timestamp-micros", or "decimal" for bytes in base64.
	LogicalTypes map[string]string
}

// ParseOptions reads Flink's "json." options, json.epoch-unit and
// json.logical-type.<column>. It ignores keys with any other prefix.
func ParseOptions(values map[string]string) (Format, error) {
	s := options.New(values)
	f := readOptions(s, values, "json")
	return f, errors.Join(s.Err("json."), f.validate())
}

func readOptions(s *options.Set, values map[string]string, family string) (f Format) {
	s.Bool(family+".ignore-parse-errors", &f.IgnoreParseErrors)
	s.Bool(family+".fail-on-missing-field", &f.FailOnMissingField)
	decoding.EpochUnitOption(s, family, &f.EpochUnit)
	f.LogicalTypes = decoding.LogicalTypeOptions(s, values, family)
	// Both standards are always read.
	options.Choice(s, family+".timestamp-format.standard", new(bool), map[string]bool{"sql": true, "iso-8601": true})
	s.Pass(family + ".encode.ignore-null-fields") // for files
	for _, key := range []string{
		"decode.json-parser.enabled", "map-null-key.mode", "map-null-key.literal", "encode.decimal-as-plain-number",
	} {
		s.Accept(family + "." + key)
	}
	return f
}

func (f Format) validate() error {
	err := decoding.CheckEpochUnit(f.EpochUnit)
	if f.IgnoreParseErrors && f.FailOnMissingField {
		err = errors.Join(err, errors.New("ignore-parse-errors and fail-on-missing-field cannot both be set"))
	}
	return err
}

// MatchesByName implements [format.NameMatcher].
func (f Format) MatchesByName() bool { return !f.FailOnMissingField }

// NewDecoder implements [format.MessageFormat]. The decoder is a
// [format.ZoneReporter], a [format.DriftReporter] and, as a rule, a [format.RunDecoder].
func (f Format) NewDecoder(schema catalog.Schema, env format.Env) (format.Decoder, error) {
	d, err := f.newDecoder("json", schema, env, nil)
	if err != nil {
		return nil, err
	}
	if d.required || d.Inspects {
		return d, nil // each message has to be looked at alone
	}
	return &runDecoder{decoder: d}, nil
}

// newDecoder takes the columns of a change log, if the rows are part of one.
func (f Format) newDecoder(family string, schema catalog.Schema, env format.Env, changes *format.ChangeColumns) (*decoder, error) {
	rows, err := decoding.New(schema, env, f.IgnoreParseErrors)
	d := &decoder{Rows: rows, options: env.Unknown, required: f.FailOnMissingField}
	d.errNoUnit = decoding.NoUnitOrType(family)
	d.errNoScale = fmt.Errorf("it may be a decimal's bytes in base64: if so, set %s.logical-type.<column> to decimal(precision,scale)", family)
	d.Parser.EpochUnit = f.EpochUnit
	if changes == nil {
		d.Envelopes = drift.JSONEnvelopes
	}
	err = errors.Join(f.validate(), err, d.StateLogicals(f.LogicalTypes))
	if f.FailOnMissingField && env.Unknown.Action == format.InferUnknown {
		err = errors.Join(err, errors.New("columns cannot be inferred with fail-on-missing-field, since older messages lack the new ones"))
	}
	if err == nil && changes != nil {
		d.changeColumns, err = d.ChangeColumns(*changes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", family, err)
	}
	var (
		names []string
		nodes []*node
	)
	d.changeNodes = make([]*node, len(d.changeColumns))
	for i, b := range d.Columns {
		n := d.newNode(b)
		n.column = i
		if k := slices.IndexFunc(d.changeColumns, func(c decoding.ChangeColumn) bool { return c.Index == i }); k >= 0 {
			d.changeNodes[k] = n
		} else {
			names, nodes = append(names, schema[i].Name), append(nodes, n)
		}
	}
	for _, name := range names {
		if respelled := drift.ColumnName(name); !strings.EqualFold(respelled, name) && schema.Index(respelled) >= 0 {
			d.Displace(respelled)
		}
	}
	d.root = newObject(names, nodes)
	d.root.required, d.root.counts = d.required, true
	return d, nil
}
