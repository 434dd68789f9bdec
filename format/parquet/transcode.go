package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/internal/nocopy"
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

func newTranscoder(e *meta.SchemaElement, count int32, encoding meta.Encoding, values []byte) (*transcoder, error) {
	if count > maxTranscodedValues {
		return nil, fmt.Errorf("a page in %s has %d values, and the limit is %d", encoding, count, maxTranscodedValues)
	}
	wrapped, err := onePageFile(e, count, encoding, values)
	if err != nil {
		return nil, err
	}
	limits := arrowparquet.NewReaderProperties(memory.NewGoAllocator())
	limits.MaxCompressedPageSize = maxPageBytes
	r, err := file.NewParquetReader(bytes.NewReader(wrapped), file.WithReadProps(limits))
	if err != nil {
		return nil, err
	}
	column, err := r.RowGroup(0).Column(0)
	return &transcoder{column: column, step: max(1, maxPageBytes/len(values))}, err
}

// onePageFile makes values the only page of a required column, since Arrow
// offers its decoders only to readers of whole files.
func onePageFile(e *meta.SchemaElement, count int32, encoding meta.Encoding, values []byte) ([]byte, error) {
	header, err := marshal(&meta.PageHeader{
		UncompressedPageSize: int32(len(values)), CompressedPageSize: int32(len(values)),
		DataPageHeader: &meta.DataPageHeader{NumValues: count, Encoding: encoding},
	})
	if err != nil {
		return nil, err
	}
	footer, err := marshal(&meta.FileMetaData{
		Schema: []*meta.SchemaElement{
			{NumChildren: new(int32(1))},
			{Name: "v", Type: e.Type, TypeLength: e.TypeLength, RepetitionType: new(meta.FieldRepetitionType_REQUIRED)},
		},
		RowGroups: []*meta.RowGroup{{NumRows: int64(count), Columns: []*meta.ColumnChunk{{MetaData: &meta.ColumnMetaData{
			Type: e.GetType(), PathInSchema: []string{"v"}, NumValues: int64(count),
			DataPageOffset: int64(len(magic)), TotalCompressedSize: int64(len(header) + len(values)),
		}}}}},
		CreatedBy: new(createdBy),
	})
	return slices.Concat([]byte(magic), header, values, appendTrailer(footer)), err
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
		_, got, err = c.ReadBatchInPage(int64(n), nocopy.Slice[bool](t.plain), nil, nil)
	case *file.Int32ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), nocopy.Slice[int32](t.plain), nil, nil)
	case *file.Int64ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), nocopy.Slice[int64](t.plain), nil, nil)
	case *file.Float32ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), nocopy.Slice[float32](t.plain), nil, nil)
	case *file.Float64ColumnChunkReader:
		_, got, err = c.ReadBatchInPage(int64(n), nocopy.Slice[float64](t.plain), nil, nil)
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
