package transform

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
)

// convertNested casts between two types of one nested kind. It gathers the
// rows into an array of their own, and casts each child of that as a column.
func (b *binder) convertNested(x *node, t catalog.Type, op string) *node {
	from := x.typ
	if t.Kind == catalog.Union || op != opAssign && len(from.Fields) != len(t.Fields) {
		return nil
	}
	inner := *b
	inner.in, inner.text = from.Fields, &arena{}
	outputs := make([]*node, len(t.Fields))
	for k, f := range t.Fields {
		source, fieldOp := k, op
		if op == opAssign && t.Kind == catalog.Struct && !isUnnamed(from, len(t.Fields)) {
			source = b.find(from.Fields, counterpart(from.Fields, t.Fields, f.Name), "field")
		}
		if op == opTryCast && t.Kind == catalog.Map && k == 0 {
			fieldOp = opCast // a key cannot become NULL
		}
		outputs[k] = inner.convert(inner.column(source), f.Type, fieldOp)
	}
	children := inner.program(outputs...)

	var gathered *column.Builder
	dt := t.Arrow()
	return b.combine(t, []*node{x}, func(f *frame, rows []int32, in []*vector, out *vector) error {
		if gathered == nil {
			gathered, children.frame.mem = column.NewBuilder(f.mem, from), f.mem
		}
		in[0].storeRefs(gathered, rows)
		before := gathered.NewArray()
		defer before.Release()
		after, err := replaceChildren(before, dt, children)
		if err != nil {
			return err
		}
		f.temps = append(f.temps, after)
		out.load(rows, after, 0, everyRow)
		return nil
	})
}

// isUnnamed reports whether t is what Row makes of n values without names.
func isUnnamed(t catalog.Type, n int) bool {
	for k, f := range t.Fields {
		if f.Name != unnamed(k) {
			return false
		}
	}
	return len(t.Fields) == n
}

// replaceChildren returns arr, which is no slice, as type dt with p's outputs for children.
func replaceChildren(arr arrow.Array, dt arrow.DataType, p *program) (arrow.Array, error) {
	var before []arrow.Array
	switch arr := arr.(type) {
	case *array.List:
		before = []arrow.Array{arr.ListValues()}
	case *array.Map:
		before = []arrow.Array{arr.Keys(), arr.Items()}
	case *array.Struct:
		for k := range arr.NumField() {
			before = append(before, arr.Field(k))
		}
	}
	n := before[0].Len()
	var children []arrow.ArrayData
	for k := range p.outputs {
		child, err := p.compute(k, before, n)
		if err != nil {
			return nil, err
		}
		defer child.Release()
		children = append(children, child.Data())
	}
	if m, ok := dt.(*arrow.MapType); ok {
		entries := array.NewData(m.Elem(), n, slices.Clone(arr.Data().Children()[0].Buffers()), children, 0, 0)
		defer entries.Release()
		children = []arrow.ArrayData{entries}
	}
	data := array.NewData(dt, arr.Len(), arr.Data().Buffers(), children, arr.NullN(), 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}
