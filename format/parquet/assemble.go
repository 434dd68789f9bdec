package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var errLevels = damaged("the levels of its fields disagree")

// part is a field that is being read.
type part struct {
	*field
	arrow    arrow.DataType
	children []*part
	leaves   []*leafReader // under it; the levels of the first give its shape
}

// assemble makes an array of what the leaves under p have decoded.
func (d *decoding) assemble(p *part) (arrow.ArrayData, error) {
	var valid, offsets []byte
	defer d.batch.free(&valid)
	defer d.batch.free(&offsets)
	defs, elements, err := d.shape(p, &offsets)
	if err != nil {
		return nil, err
	}
	count, nulls := len(defs), 0
	// If a leaf outside any list has all its values, nothing above it is NULL.
	if l := p.leaves[0]; l.rep > 0 || l.count != count {
		valid = appendBits(d.batch.reserve(nil, (count+7)/8), defs, p.def)
		nulls = count - bitutil.CountSetBits(valid, 0, count)
	}

	var children []arrow.ArrayData
	for _, c := range p.children {
		child, err := d.assemble(c)
		if err != nil {
			return nil, err
		}
		defer child.Release()
		if children = append(children, child); child.Len() != elements {
			return nil, errLevels
		}
	}
	var owned []*[]byte
	switch t := p.arrow.(type) {
	case *arrow.StructType:
	case *arrow.ListType:
		owned = []*[]byte{&offsets}
	case *arrow.MapType:
		if children[0].NullN() > 0 {
			return nil, errors.New("a map has a NULL key")
		}
		pairs := array.NewData(t.Elem(), elements, []*memory.Buffer{nil}, children, 0, 0)
		defer pairs.Release()
		owned, children = []*[]byte{&offsets}, []arrow.ArrayData{pairs}
	default:
		if owned, err = p.leaves[0].spread(valid, count, nulls); err != nil {
			return nil, err
		}
	}
	buffers := make([]*memory.Buffer, 1, 3)
	if nulls > 0 {
		buffers[0] = d.batch.hand(&valid)
		defer buffers[0].Release()
	}
	for _, b := range owned {
		buffer := d.batch.hand(b)
		defer buffer.Release()
		buffers = append(buffers, buffer)
	}
	return array.NewData(p.arrow, count, buffers, children, nulls, 0), nil
}

// shape returns the definition level of each of p's slots, valid until the
// next call, and the slots that its children have. Of a list or map it also
// makes the offsets.
func (d *decoding) shape(p *part, offsets *[]byte) (defs []uint8, elements int, err error) {
	l := p.leaves[0]
	if p.slotDef == 0 && l.rep == 0 {
		return l.defs, len(l.defs), nil
	}
	d.bytes = resize(d.bytes, len(l.defs)+slack)
	if kind := p.typ.Kind; kind != catalog.Array && kind != catalog.Map {
		count := findSlots(d.bytes, l.defs, l.reps, p.levels)
		return d.bytes[:count], count, nil
	}
	room, err := d.grow(offsets, 4*len(l.defs)+4)
	if err != nil {
		return nil, 0, err
	}
	count, elements := findLists(d.bytes, nocopy.Slice[int32](room), l.defs, l.reps, p.levels)
	*offsets = room[:4*count+4]
	return d.bytes[:count], elements, nil
}

// isSlot returns 1 if rep <= most and def >= least, and otherwise 0, with no branch.
func isSlot(rep, def, most, least int) int { return int(^uint((most-rep)|(def-least)) >> 63) }

func findSlots(out, defs, reps []uint8, at levels) (count int) {
	reps = reps[:len(defs)]
	for i, def := range defs {
		out[count] = def
		count += isSlot(int(reps[i]), int(def), int(at.rep), int(at.slotDef))
	}
	return count
}

func findLists(out []uint8, offsets []int32, defs, reps []uint8, at levels) (count, elements int) {
	reps = reps[:len(defs)]
	for i, def := range defs {
		out[count], offsets[count] = def, int32(elements)
		count += isSlot(int(reps[i]), int(def), int(at.rep), int(at.slotDef))
		elements += isSlot(int(reps[i]), int(def), int(at.rep)+1, int(at.def)+1)
	}
	offsets[count] = int32(elements)
	return count, elements
}

// spread moves a leaf's values to their slots, and returns its buffers.
func (l *leafReader) spread(valid []byte, count, nulls int) ([]*[]byte, error) {
	if count-nulls != l.count {
		return nil, errLevels
	}
	if nulls > 0 {
		var spread []byte
		size := count * l.width
		if l.convert == nil {
			size = 4*count + 4
		}
		if _, err := l.grow(&spread, size); err != nil {
			return nil, err
		}
		clear(valid[len(valid) : len(valid)+8])
		if l.convert == nil {
			spreadOffsets(nocopy.Slice[int32](spread), nocopy.Slice[int32](l.values), valid)
		} else {
			byWidth[l.width].scatter(spread, l.values, valid)
		}
		l.batch.free(&l.values)
		l.values = spread
	}
	if l.convert == nil {
		return []*[]byte{&l.values, &l.text}, nil
	}
	if l.typ.Kind == catalog.Boolean {
		l.values = appendBits(l.values[:0], l.values, 1)
	}
	return []*[]byte{&l.values}, nil
}

// scatter puts values where bits are set in valid, which has zeros after it, and zeros elsewhere.
func scatter[T any](out, values []T, valid []byte) {
	clear(out)
	next := 0
	for i := 0; i < len(out); i += 64 {
		for word := binary.LittleEndian.Uint64(valid[i/8 : i/8+8]); word != 0; word &= word - 1 {
			out[i+bits.TrailingZeros64(word)] = values[next]
			next++
		}
	}
}

func spreadOffsets(out, offsets []int32, valid []byte) {
	out[0], out = 0, out[1:]
	next := uint64(0)
	for i := 0; i < len(out); i += 64 {
		word, group := binary.LittleEndian.Uint64(valid[i/8:i/8+8]), out[i:min(i+64, len(out))]
		for k := range group {
			next += word & 1
			word >>= 1
			group[k] = offsets[next]
		}
	}
}
