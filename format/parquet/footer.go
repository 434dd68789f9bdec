package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/thrift/lib/go/thrift"
	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/format"
)

const (
	maxFooterBytes = 100 << 20
	// tailBytes are read first. They hold most footers, and small files whole.
	tailBytes = 64 << 10
)

var (
	errDamaged   = errors.New("the file is damaged")
	errEncrypted = errors.New("encrypted files are not supported")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
}

func named(f format.File, err error) error { return fmt.Errorf("parquet: %s: %w", f.Name(), err) }

// input is a file whose footer has been read and found to agree with itself.
type input struct {
	format.File
	footer  *meta.FileMetaData
	root    *field
	leaves  []*field
	rows    int64
	dataEnd int64 // where the footer starts
	tail    []byte
	memory  arena // of tail
}

// open reads the footer of f. The caller must release the result.
func open(f format.File, mem memory.Allocator) (_ *input, err error) {
	const trailer = 4 + len(magic)
	in := &input{File: f, memory: arena{mem: mem}}
	if f.Size() < int64(len(magic)+trailer) {
		return nil, damaged("it has only %d bytes", f.Size())
	}
	tailSize := int(min(f.Size(), tailBytes))
	tail := in.memory.allocate(tailSize)[:tailSize]
	defer func() {
		if err != nil {
			in.memory.free(&tail)
		}
	}()
	if err := in.read(tail, f.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	in.tail = tail
	size := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailer:]))
	in.dataEnd = f.Size() - int64(trailer) - size
	switch end := string(tail[len(tail)-len(magic):]); {
	case end == "PARE":
		return nil, errEncrypted
	case end != magic:
		return nil, fmt.Errorf("it does not end in %s, so it is cut short or is not Parquet", magic)
	case in.dataEnd < int64(len(magic)):
		return nil, damaged("its footer of %d bytes is longer than the file", size)
	case size > maxFooterBytes:
		return nil, fmt.Errorf("its footer has %d bytes, and the limit is %d", size, maxFooterBytes)
	}
	encoded := make([]byte, size)
	if err := in.read(encoded, in.dataEnd); err != nil {
		return nil, err
	}
	in.footer = new(meta.FileMetaData)
	if _, err := unmarshal(encoded, in.footer); err != nil {
		return nil, damaged("footer: %v", err)
	}
	return in, in.check()
}

func (in *input) release() { in.memory.free(&in.tail) }

func (in *input) check() (err error) {
	if in.root, in.leaves, err = parseSchema(in.footer.Schema); err != nil {
		return err
	}
	// The footer's own count of rows is wrong in some files.
	for i, group := range in.footer.RowGroups {
		if in.rows += group.NumRows; group.NumRows < 0 || in.rows < 0 || len(group.Columns) != len(in.leaves) {
			return damaged("row group %d has %d rows and %d of %d columns", i, group.NumRows, len(group.Columns), len(in.leaves))
		}
	}
	return nil
}

// read fills b from an offset.
func (in *input) read(b []byte, offset int64) error {
	if start := in.Size() - int64(len(in.tail)); offset >= start && offset+int64(len(b)) <= in.Size() {
		copy(b, in.tail[offset-start:])
		return nil
	}
	n, err := in.ReadAt(b, offset)
	if n == len(b) {
		return nil
	} else if err == nil || errors.Is(err, io.EOF) {
		return fmt.Errorf("it is shorter than its %d bytes: %w", in.Size(), io.ErrUnexpectedEOF)
	}
	return err
}

// within reports whether a range lies between the magic and the footer.
func (in *input) within(offset, size int64) bool {
	return offset >= int64(len(magic)) && size >= 0 && size <= in.dataEnd-offset
}

// extent returns where a column chunk's pages start.
func (in *input) extent(c *meta.ColumnChunk) (int64, error) {
	m := c.MetaData
	switch {
	case c.CryptoMetadata != nil:
		return 0, errEncrypted
	case m == nil:
		return 0, damaged("a column has no metadata")
	case c.GetFilePath() != "":
		return 0, fmt.Errorf("a column is kept in another file, %s", c.GetFilePath())
	}
	start := m.DataPageOffset
	if dictionary := m.GetDictionaryPageOffset(); dictionary > 0 && dictionary < start {
		start = dictionary
	}
	if !in.within(start, m.TotalCompressedSize) {
		return 0, damaged("a column of %d bytes at %d lies outside it", m.TotalCompressedSize, start)
	}
	return start, nil
}

// property returns one of the footer's key-value pairs.
func (in *input) property(key string) (string, bool) {
	for _, pair := range in.footer.KeyValueMetadata {
		if pair.Key == key {
			return pair.GetValue(), true
		}
	}
	return "", false
}

// unmarshal decodes the start of b, and returns the bytes that it took.
func unmarshal(b []byte, value thrift.TStruct) (int, error) {
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(b)}
	limits := &thrift.TConfiguration{MaxMessageSize: int32(len(b)) + 1}
	err := value.Read(context.Background(), thrift.NewTCompactProtocolConf(buffer, limits))
	return len(b) - buffer.Len(), err
}
