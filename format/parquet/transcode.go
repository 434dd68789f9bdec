package parquet

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	meta "github.com/xitongsys/parquet-go/parquet"
)

// maxTranscodedValues bounds a page for which Arrow keeps a length per value.
const maxTranscodedValues = 1 << 24

// transcoder turns a page in one of the less common encodings (the deltas,
// BYTE_STREAM_SPLIT and RLE) into PLAIN, through Arrow's column reader.
type transcoder struct {
	column file.ColumnChunkReader
	step   int // values at a time, since each may be as long as the page
	arrays []arrowparquet.ByteArray
	fixed  []arrowparquet.FixedLenByteArray
	plain  []byte
}

// onePage gives Arrow a page of a required column: values with no levels.
type onePage struct {
	file.PageReader // Arrow calls only the methods below
	page            file.Page
	done            bool
}

func (p *onePage) Next() (ok bool) { ok, p.done = !p.done, true; return ok }
func (p *onePage) Page() file.Page { return p.page }
func (p *onePage) Err() error      { return nil }

func newTranscoder(e *meta.SchemaElement, count int32, encoding meta.Encoding, data []byte) (*transcoder, error) {
	if count > maxTranscodedValues {
		return nil, fmt.Errorf("a page in %s has %d values, and the limit is %d", encoding, count, maxTranscodedValues)
	}
	node, err := schema.NewPrimitiveNode(e.Name, arrowparquet.Repetitions.Required, arrowparquet.Type(e.GetType()), -1, e.GetTypeLength())
	if err != nil {
		return nil, err
	}
	rle := arrowparquet.Encodings.RLE
	page := file.NewDataPageV1(memory.NewBufferBytes(data), count, arrowparquet.Encoding(encoding), rle, rle, int32(len(data)))
	column := file.NewColumnReader(schema.NewColumn(node, 0, 0), &onePage{page: page}, memory.DefaultAllocator, new(sync.Pool))
	return &transcoder{column: column, step: max(1, maxPageBytes/len(data))}, nil
}

func (l *leafReader) readTranscoded(n int) (err error) {
	for t := l.transcoder; n > 0 && err == nil; n -= t.step {
		if l.plain, err = t.next(min(n, t.step), l.stored); err == nil {
			err = l.readPlain(min(n, t.step))
		}
	}
	return err
}

// next returns n values as PLAIN, with slack. A boolean is a byte.
func (t *transcoder) next(n, width int) (plain []byte, err error) {
	defer func() { // Arrow's decoders panic on some damage
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	var got int
	if _, isBytes := t.column.(*file.FixedLenByteArrayColumnChunkReader); !isBytes {
		t.plain = resize(t.plain, n*width)
	}
	switch c := t.column.(type) {
	case *file.BooleanColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), view[bool](t.plain), nil, nil)
	case *file.Int32ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), view[int32](t.plain), nil, nil)
	case *file.Int64ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), view[int64](t.plain), nil, nil)
	case *file.Float32ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), view[float32](t.plain), nil, nil)
	case *file.Float64ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), view[float64](t.plain), nil, nil)
	case *file.FixedLenByteArrayColumnChunkReader:
		t.fixed, t.plain = resize(t.fixed, n), t.plain[:0]
		clear(t.fixed)
		_, got, err = c.ReadBatchInPage(int64(n), t.fixed, nil, nil)
		for _, v := range t.fixed[:got] {
			t.plain = append(t.plain, v...)
		}
	case *file.ByteArrayColumnChunkReader:
		t.arrays = resize(t.arrays, n)
		clear(t.arrays)
		_, got, err = c.ReadBatchInPage(int64(n), t.arrays, nil, nil)
		for _, v := range t.arrays[:got] {
			t.plain = append(binary.LittleEndian.AppendUint32(t.plain, uint32(len(v))), v...)
		}
	}
	if err == nil {
		err = t.column.Err()
	}
	if err != nil {
		return nil, damaged("%v", err)
	} else if got != n {
		return nil, errValues
	}
	size := len(t.plain)
	t.plain = append(t.plain, make([]byte, slack)...)
	return t.plain[:size], nil
}
