package parquet

import (
	"fmt"
	"strings"
	"time"

	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/catalog"
)

// field is a column of a file, or a part of one, as Hive sees it.
type field struct {
	element  *meta.SchemaElement
	typ      catalog.Type
	children []*field // one for each of typ.Fields
	leaf     int      // a scalar's position among a row group's columns
	levels
}

// levels place a field's values among a leaf's levels. The field has a slot
// where repetition is at most rep and definition at least slotDef, and is not
// NULL where definition is at least def.
type levels struct{ rep, slotDef, def uint8 }

// schemaNode is a node of the schema as it is stored.
type schemaNode struct {
	*meta.SchemaElement
	children []*schemaNode
}

func (n *schemaNode) repeated() bool {
	return n.GetRepetitionType() == meta.FieldRepetitionType_REPEATED
}

type schemaParser struct {
	elements []*meta.SchemaElement
	leaves   []*field
}

func parseSchema(elements []*meta.SchemaElement) (*field, []*field, error) {
	p := schemaParser{elements: elements}
	root, err := p.tree(0)
	if err != nil {
		return nil, nil, err
	}
	if len(p.elements) > 0 {
		return nil, nil, damaged("its schema has %d elements too many", len(p.elements))
	}
	return p.group(root, levels{}), p.leaves, nil
}

func (p *schemaParser) tree(depth int) (*schemaNode, error) {
	if len(p.elements) == 0 {
		return nil, damaged("its schema is cut short")
	}
	n := &schemaNode{SchemaElement: p.elements[0]}
	p.elements = p.elements[1:]
	if depth > maxLevel {
		return nil, fmt.Errorf("column %s is nested more than %d levels deep", n.Name, maxLevel)
	}
	for range n.GetNumChildren() {
		child, err := p.tree(depth + 1)
		if err != nil {
			return nil, err
		}
		if child.Type != nil || child.children != nil { // an empty group stores nothing
			n.children = append(n.children, child)
		}
	}
	return n, nil
}

// field interprets a node whose parent has the levels at.
func (p *schemaParser) field(n *schemaNode, at levels) *field {
	if n.repeated() {
		return nest(n, catalog.Array, at, p.value(n, at.element()))
	}
	if n.GetRepetitionType() == meta.FieldRepetitionType_OPTIONAL {
		at.def++
	}
	return p.value(n, at)
}

// element returns the levels of what is repeated in a list or map.
func (l levels) element() levels { return levels{rep: l.rep + 1, slotDef: l.def + 1, def: l.def + 1} }

// value interprets a node apart from its repetition.
func (p *schemaParser) value(n *schemaNode, at levels) *field {
	if n.children == nil {
		f := &field{element: n.SchemaElement, typ: scalarType(n.SchemaElement), leaf: len(p.leaves), levels: at}
		p.leaves = append(p.leaves, f)
		return f
	}
	logical := logicalType(n.SchemaElement)
	inner := n.children[0]
	switch {
	case len(n.children) > 1 || !inner.repeated() || logical.LIST == nil && logical.MAP == nil:
		return p.group(n, at)
	case logical.MAP != nil && len(inner.children) == 2:
		return nest(n, catalog.Map, at, p.field(inner.children[0], at.element()), p.field(inner.children[1], at.element()))
	case len(inner.children) != 1 || inner.children[0].repeated() || inner.Name == "array" || inner.Name == n.Name+"_tuple":
		// Before lists had three levels, the repeated field was the element.
		return nest(n, catalog.Array, at, p.value(inner, at.element()))
	}
	return nest(n, catalog.Array, at, p.field(inner.children[0], at.element()))
}

func nest(n *schemaNode, kind catalog.Kind, at levels, children ...*field) *field {
	f := &field{element: n.SchemaElement, typ: catalog.ArrayOf(children[0].typ), children: children, levels: at}
	if kind == catalog.Map {
		f.typ = catalog.MapOf(children[0].typ, children[1].typ)
	}
	return f
}

func (p *schemaParser) group(n *schemaNode, at levels) *field {
	f := &field{element: n.SchemaElement, typ: catalog.StructOf(), levels: at}
	for _, c := range n.children {
		child := p.field(c, at)
		f.children = append(f.children, child)
		f.typ.Fields = append(f.typ.Fields, catalog.Column{Name: c.Name, Type: child.typ})
	}
	return f
}

// logicalType returns an element's annotation, in whichever form it is stored.
func logicalType(e *meta.SchemaElement) (l meta.LogicalType) {
	if e.LogicalType != nil && e.LogicalType.CountSetFieldsLogicalType() > 0 {
		return *e.LogicalType
	} else if e.ConvertedType == nil {
		return l
	}
	switch c := *e.ConvertedType; c {
	case meta.ConvertedType_UTF8, meta.ConvertedType_ENUM, meta.ConvertedType_JSON:
		l.STRING = &meta.StringType{}
	case meta.ConvertedType_MAP, meta.ConvertedType_MAP_KEY_VALUE:
		l.MAP = &meta.MapType{}
	case meta.ConvertedType_LIST:
		l.LIST = &meta.ListType{}
	case meta.ConvertedType_DECIMAL:
		l.DECIMAL = &meta.DecimalType{Precision: e.GetPrecision(), Scale: e.GetScale()}
	case meta.ConvertedType_DATE:
		l.DATE = &meta.DateType{}
	case meta.ConvertedType_TIMESTAMP_MILLIS:
		l.TIMESTAMP = &meta.TimestampType{IsAdjustedToUTC: true, Unit: &meta.TimeUnit{MILLIS: &meta.MilliSeconds{}}}
	case meta.ConvertedType_TIMESTAMP_MICROS:
		l.TIMESTAMP = &meta.TimestampType{IsAdjustedToUTC: true, Unit: &meta.TimeUnit{MICROS: &meta.MicroSeconds{}}}
	case meta.ConvertedType_UINT_8, meta.ConvertedType_UINT_16, meta.ConvertedType_UINT_32, meta.ConvertedType_UINT_64:
		l.INTEGER = &meta.IntType{BitWidth: 8 << (c - meta.ConvertedType_UINT_8)}
	case meta.ConvertedType_INT_8, meta.ConvertedType_INT_16:
		l.INTEGER = &meta.IntType{BitWidth: 8 << (c - meta.ConvertedType_INT_8), IsSigned: true}
	}
	return l
}

// storedWidth returns the bytes of a PLAIN value, 0 if that varies, or -1 if
// the element is malformed. A boolean counts as the byte that it is unpacked to.
func storedWidth(e *meta.SchemaElement) int {
	switch t := e.GetType(); {
	case t == meta.Type_FIXED_LEN_BYTE_ARRAY && e.GetTypeLength() > 0:
		return int(e.GetTypeLength())
	case t >= meta.Type_BOOLEAN && t <= meta.Type_BYTE_ARRAY:
		return [...]int{1, 4, 8, 12, 4, 8, 0}[t]
	}
	return -1
}

// timeUnit returns what a timestamp counts, or 0 if that is not known.
func timeUnit(t *meta.TimestampType) time.Duration {
	switch {
	case t.Unit.MILLIS != nil:
		return time.Millisecond
	case t.Unit.MICROS != nil:
		return time.Microsecond
	case t.Unit.NANOS != nil:
		return time.Nanosecond
	}
	return 0
}

// scalarType returns the narrowest Hive type that holds a leaf's values.
func scalarType(e *meta.SchemaElement) catalog.Type {
	l, stored := logicalType(e), e.GetType()
	unknown := catalog.Type{Text: strings.ToLower(stored.String())}
	isBytes := stored == meta.Type_BYTE_ARRAY || stored == meta.Type_FIXED_LEN_BYTE_ARRAY
	switch {
	case storedWidth(e) < 0:
		return unknown
	case l.DECIMAL != nil && (isBytes || stored == meta.Type_INT32 || stored == meta.Type_INT64):
		t := catalog.DecimalOf(int(l.DECIMAL.Precision), int(l.DECIMAL.Scale))
		if decimalWidth(t.Precision) == 0 || t.Scale < 0 || t.Scale > t.Precision {
			return catalog.Type{Text: t.String()}
		}
		return t
	case isBytes && (l.STRING != nil || l.ENUM != nil || l.JSON != nil):
		return catalog.String.Type()
	case isBytes:
		return catalog.Binary.Type()
	case stored == meta.Type_INT64 && l.TIMESTAMP != nil:
		if timeUnit(l.TIMESTAMP) == 0 {
			return catalog.Type{Text: "timestamp of an unknown unit"}
		}
		return catalog.Timestamp.Type()
	case stored == meta.Type_INT64 && l.INTEGER != nil && !l.INTEGER.IsSigned:
		return catalog.DecimalOf(20, 0)
	case stored == meta.Type_INT32 && l.DATE != nil:
		return catalog.Date.Type()
	case stored == meta.Type_INT32 && l.INTEGER != nil:
		kind := catalog.Int
		switch l.INTEGER.BitWidth {
		case 8:
			kind = catalog.TinyInt
		case 16:
			kind = catalog.SmallInt
		}
		if !l.INTEGER.IsSigned {
			kind++
		}
		return kind.Type()
	}
	return [...]catalog.Kind{catalog.Boolean, catalog.Int, catalog.BigInt, catalog.Timestamp, catalog.Float, catalog.Double}[stored].Type()
}
