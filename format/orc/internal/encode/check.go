package encode

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
)

// Check returns the first value of batch that ORC cannot store, or nil.
func Check(schema catalog.Schema, batch arrow.RecordBatch) *format.RecordError {
	return first(span{0, int(batch.NumRows())}, func(rows span) *format.RecordError {
		for i := range schema {
			if !Fallible(&schema[i].Type) {
				continue
			}
			if err := check(&schema[i].Type, batch.Column(i).Data(), rows); err != nil {
				err.Field = schema[i].Name + err.Field
				return err
			}
		}
		return nil
	})
}

// Fallible reports whether a type has values that cannot be stored.
func Fallible(t *catalog.Type) bool {
	for i := range t.Fields {
		if Fallible(&t.Fields[i].Type) {
			return true
		}
	}
	return t.Kind == catalog.Timestamp || t.Kind == catalog.Union
}

// first tries all the rows at once, which is quick but also looks under NULLs,
// and goes row by row only if that finds something.
func first(rows span, check func(span) *format.RecordError) *format.RecordError {
	if rows.from == rows.to {
		return nil
	}
	if err := check(rows); err == nil || rows.to-rows.from == 1 {
		return err
	}
	for i := rows.from; i < rows.to; i++ {
		if err := check(span{i, i + 1}); err != nil {
			return err
		}
	}
	return nil
}

func isNull(data *array.Data, i int) bool {
	validity := view[byte](data, 0)
	return len(validity) > 0 && bitutil.BitIsNotSet(validity, data.Offset()+i)
}

// check is exact for one row. For more it can report a value that a NULL hides.
func check(t *catalog.Type, of arrow.ArrayData, rows span) *format.RecordError {
	data := of.(*array.Data)
	if !Fallible(t) || rows.to-rows.from == 1 && isNull(data, rows.from) {
		return nil
	}
	rows = span{rows.from + data.Offset(), rows.to + data.Offset()}
	switch t.Kind {
	case catalog.Timestamp:
		return checkTimestamps(view[catalog.DateTime](data, 1)[rows.from:rows.to])
	case catalog.Array, catalog.Map:
		return checkList(t, data, rows)
	case catalog.Union:
		tags := data.Children()[0].(*array.Data)
		for i, tag := range view[byte](tags, 1)[tags.Offset():][rows.from:rows.to] {
			if i += rows.from; (int(tag) >= len(t.Fields) || isNull(tags, i)) && !isNull(data, i-data.Offset()) {
				return &format.RecordError{Err: errors.New("the union's tag names no alternative")}
			}
		}
		return checkFields(t.Fields, data.Children()[1:], rows)
	}
	return checkFields(t.Fields, data.Children(), rows)
}

func checkFields(fields catalog.Schema, children []arrow.ArrayData, rows span) *format.RecordError {
	for i := range fields {
		if err := check(&fields[i].Type, children[i], rows); err != nil {
			err.Field = "." + fields[i].Name + err.Field
			return err
		}
	}
	return nil
}

func checkList(t *catalog.Type, data *array.Data, rows span) *format.RecordError {
	offsets, child := view[int32](data, 1), data.Children()[0]
	start := int(offsets[rows.from])
	return first(span{start, int(offsets[rows.to])}, func(elements span) (err *format.RecordError) {
		if t.Kind == catalog.Map {
			err = checkFields(t.Fields, child.Children(), span{elements.from + child.Offset(), elements.to + child.Offset()})
		} else {
			err = check(&t.Fields[0].Type, child, elements)
		}
		if err != nil {
			err.Field = fmt.Sprintf("[%d]%s", elements.from-start, err.Field)
		}
		return err
	})
}

func checkTimestamps(values []catalog.DateTime) *format.RecordError {
	for _, v := range values {
		if uint64(v.Nsec) >= 1e9 {
			return &format.RecordError{Err: fmt.Errorf("the timestamp has %d nanoseconds", v.Nsec)}
		}
		if v.Sec == -1 && v.Nsec >= milli {
			return &format.RecordError{Err: fmt.Errorf("ORC cannot store %s, nor any time from 1969-12-31 23:59:59.001 "+
				"to the end of that second: every reader would show it a second later", v)}
		}
	}
	return nil
}
