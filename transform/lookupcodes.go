package transform

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/distinct"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

const (
	maxCodes = 1 << 16
	// rowsPerCode is how often values must repeat, on average, to be worth coding.
	rowsPerCode = 8
	// maxCodedBytes bounds the distinct values of a coded column.
	maxCodedBytes = 4 << 20
)

// encode shrinks the columns that have few values, such as a plan or a country.
// Each combination of their values is kept once, and each of the n rows has the
// code of its own, so that one small read stands for a miss or two per column.
// Columns are taken in order, each if the combinations stay few.
func (t *lookupTable) encode(schema catalog.Schema, n int) {
	t.coded = make([]bool, len(t.columns))
	codes, spare := make([]uint16, n), make([]uint16, n)
	var firsts []int32
	for k, arr := range t.columns {
		if schema[k].Type.Kind.IsNested() {
			continue
		}
		if rows := refine(spare, codes, arr); rows != nil {
			codes, spare, firsts, t.coded[k] = spare, codes, rows, true
		}
	}
	if firsts == nil {
		return
	}
	for k, arr := range t.columns {
		if t.coded[k] {
			t.columns[k] = column.Take(memory.NewGoAllocator(), schema[k].Type, arr, firsts)
		}
	}
	if !t.exact || t.next != nil || slices.Contains(t.coded, false) {
		t.codes = codes
		return
	}
	// Nothing else is read by row, so the slots can lead straight to the codes.
	for at, slot := range t.slots {
		if slot != 0 {
			t.slots[at] = slot>>32<<32 | (uint64(codes[uint32(slot)-1]) + 1)
		}
	}
}

// refine sets dst to a code for each distinct pair of an old code and a value of
// arr, and returns the first row of each. It returns nil if arr is not worth coding.
func refine(dst, old []uint16, arr arrow.Array) (firsts []int32) {
	bytesOf := valueBytes(arr)
	if bytesOf == nil {
		return nil
	}
	var (
		set     distinct.Set
		pairs   []byte
		spans   [distinct.Block]distinct.Span
		numbers [distinct.Block]uint32
	)
	for start := 0; start < len(old); start += distinct.Block {
		n := min(distinct.Block, len(old)-start)
		pairs = pairs[:0]
		for k := range n {
			from := len(pairs)
			if pairs = binary.LittleEndian.AppendUint16(pairs, old[start+k]); arr.IsValid(start + k) {
				value := bytesOf(start + k)
				if len(pairs)+len(value) > maxCodedBytes {
					return nil
				}
				pairs = append(append(pairs, 1), value...) // longer than NULL, even if empty
			}
			spans[k] = distinct.Span{From: uint32(from), To: uint32(len(pairs))}
		}
		set.Index(heapMemory{}, pairs, spans[:n], numbers[:n])
		if set.Len() > min(maxCodes, len(old)/rowsPerCode) || len(set.Values) > maxCodedBytes {
			return nil
		}
		for k, number := range numbers[:n] {
			if dst[start+k] = uint16(number); int(number) == len(firsts) {
				firsts = append(firsts, int32(start+k))
			}
		}
	}
	return firsts
}

// valueBytes returns a reader of arr's scalars as they are stored, which tells
// apart even those that compare equal. It returns nil if they are no larger
// than a code.
func valueBytes(arr arrow.Array) func(row int) string {
	if arr.Len() == 0 {
		return nil
	}
	if _, ok := arr.(array.BinaryLike); ok {
		offsets, data := offsetsOf(arr), dataOf(arr)
		return func(row int) string { return data[offsets[row]:offsets[row+1]] }
	}
	buffers := arr.DataType().Layout().Buffers
	if len(buffers) != 2 || buffers[1].ByteWidth <= 2 {
		return nil
	}
	width := buffers[1].ByteWidth
	data := nocopy.String(arr.Data().Buffers()[1].Bytes()[arr.Data().Offset()*width:])
	return func(row int) string { return data[row*width:][:width] }
}

// heapMemory is the garbage collector's [distinct.Memory].
type heapMemory struct{}

func (heapMemory) Grow(b []byte, n int) []byte { return slices.Grow(b, n) }
func (heapMemory) Free([]byte)                 {}
