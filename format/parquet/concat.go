package parquet

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
)

var _ format.Concatenator = Format{}

// Layout describes a file from its footer. Its Key covers the schema, the
// writer and its version (by which readers judge statistics), and the zone
// and calendar conventions. It does not cover the codec, which may vary
// within a file.
func (Format) Layout(f format.File) (format.Layout, error) {
	in, err := open(f, column.Allocator(nil))
	if err != nil {
		return format.Layout{}, named(f, err)
	}
	defer in.release()
	return format.Layout{Rows: in.rows, Blocks: len(in.footer.RowGroups), Key: in.key(), Zoned: in.zoned()}, nil
}

// Before version 1.2.9, parquet-mr understated the size of chunks (PARQUET-816).
var wrongSizes = regexp.MustCompile(`^parquet-mr($| version 1\.[0-2]\.)`)

func (in *input) key() string {
	if in.footer.EncryptionAlgorithm != nil || wrongSizes.MatchString(in.footer.GetCreatedBy()) {
		return ""
	}
	shared := &meta.FileMetaData{Schema: in.footer.Schema, CreatedBy: in.footer.CreatedBy, ColumnOrders: in.footer.ColumnOrders}
	for _, pair := range in.footer.KeyValueMetadata {
		if strings.HasPrefix(pair.Key, "writer.") || strings.HasPrefix(pair.Key, "org.apache.spark.") {
			shared.KeyValueMetadata = append(shared.KeyValueMetadata, pair)
		}
	}
	slices.SortStableFunc(shared.KeyValueMetadata, func(a, b *meta.KeyValue) int { return strings.Compare(a.Key, b.Key) })
	encoded, err := marshal(shared)
	if err != nil { // an annotation that is newer than these structs
		return ""
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:16])
}

// Concat copies the row groups of files into one, with their statistics, page
// indexes and Bloom filters. It keeps the key-value pairs that all files share.
func (Format) Concat(w io.Writer, files []format.File) (int64, error) {
	if len(files) == 0 {
		return 0, errors.New("parquet: there are no files to merge")
	}
	m := &merger{fileWriter: fileWriter{w: w}, arena: arena{mem: column.Allocator(nil)}}
	m.buffer = m.allocate(256 << 10)
	defer m.free(&m.buffer)
	err := m.buffered(func(out *bufio.Writer) error {
		m.out = out
		for _, f := range files {
			if err := m.add(f); err != nil {
				return fmt.Errorf("%s: %w", f.Name(), err)
			}
		}
		return m.finish()
	})
	if err != nil {
		return 0, err
	}
	return m.rows, nil
}

// merger writes row groups and Bloom filters as it goes, and page indexes
// together at the end, where readers fetch them in one piece.
type merger struct {
	fileWriter
	arena
	out    *bufio.Writer
	buffer []byte
	key    string
	footer *meta.FileMetaData

	// From the first group with a page index on, groups wait for its offset.
	waiting                      []*meta.RowGroup
	columnIndexes, offsetIndexes []byte
}

func (m *merger) add(f format.File) error {
	in, err := open(f, m.mem)
	if err != nil {
		return err
	}
	defer in.release()
	key := in.key()
	if m.footer == nil {
		m.key, m.footer = key, in.footer
	}
	if key == "" || key != m.key {
		return errors.New("its row groups cannot be copied into the same file as the others")
	}
	m.footer.Version = max(m.footer.Version, in.footer.Version)
	m.footer.KeyValueMetadata = slices.DeleteFunc(slices.Clone(m.footer.KeyValueMetadata), func(pair *meta.KeyValue) bool {
		value, ok := in.property(pair.Key)
		return !ok || value != pair.GetValue()
	})
	for _, group := range in.footer.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		if err := m.copyGroup(in, group); err != nil {
			return err
		}
		if m.waiting != nil || len(m.columnIndexes)+len(m.offsetIndexes) > 0 {
			m.waiting = append(m.waiting, group)
		} else if err := m.addGroup(group); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) copyGroup(in *input, group *meta.RowGroup) error {
	group.FileOffset, group.Ordinal = new(m.offset), nil
	var from, to int64 // adjacent chunks are copied as one
	for _, c := range group.Columns {
		start, err := in.extent(c)
		if err != nil {
			return err
		}
		if start != to {
			if err := m.copy(in, from, to); err != nil {
				return err
			}
			from = start
		}
		to = start + c.MetaData.TotalCompressedSize
		shift := m.offset - from
		if c.MetaData.GetDictionaryPageOffset() == start {
			*c.MetaData.DictionaryPageOffset += shift
		} else {
			c.MetaData.DictionaryPageOffset = nil
		}
		c.FileOffset, c.MetaData.IndexPageOffset = start+shift, nil
		c.MetaData.DataPageOffset += shift
		if err := m.keepIndexes(in, c, shift); err != nil {
			return err
		}
	}
	if err := m.copy(in, from, to); err != nil {
		return err
	}
	for _, c := range group.Columns {
		if err := m.copyBloomFilter(in, c.MetaData); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) copy(in *input, from, to int64) error {
	for from < to {
		b := m.buffer[:min(to-from, int64(len(m.buffer)))]
		if err := in.read(b, from); err != nil {
			return err
		}
		if _, err := m.out.Write(b); err != nil {
			return err
		}
		from, m.offset = from+int64(len(b)), m.offset+int64(len(b))
	}
	return nil
}

func (in *input) index(offset int64, size int32) ([]byte, error) {
	if !in.within(offset, int64(size)) || size > maxFooterBytes {
		return nil, damaged("an index of %d bytes at %d lies outside it", size, offset)
	}
	b := make([]byte, size)
	return b, in.read(b, offset)
}

// keepIndexes sets a chunk's page indexes aside, and points it at them there.
func (m *merger) keepIndexes(in *input, c *meta.ColumnChunk, shift int64) error {
	if c.ColumnIndexOffset != nil {
		b, err := in.index(*c.ColumnIndexOffset, c.GetColumnIndexLength())
		if err != nil {
			return err
		}
		*c.ColumnIndexOffset = int64(len(m.columnIndexes))
		m.columnIndexes = append(m.columnIndexes, b...)
	}
	if c.OffsetIndexOffset == nil {
		return nil
	}
	b, err := in.index(*c.OffsetIndexOffset, c.GetOffsetIndexLength())
	if err != nil {
		return err
	}
	var index meta.OffsetIndex
	if _, err := unmarshal(b, &index); err != nil {
		return damaged("offset index: %v", err)
	}
	for _, page := range index.PageLocations {
		page.Offset += shift
	}
	b, err = marshal(&index)
	c.OffsetIndexOffset, c.OffsetIndexLength = new(int64(len(m.offsetIndexes))), new(int32(len(b)))
	m.offsetIndexes = append(m.offsetIndexes, b...)
	return err
}

func (m *merger) copyBloomFilter(in *input, c *meta.ColumnMetaData) error {
	if c.BloomFilterOffset == nil {
		return nil
	}
	const maxHeader = 256
	from := *c.BloomFilterOffset
	b, err := in.index(from, int32(min(maxHeader, in.dataEnd-from)))
	if err != nil {
		return err
	}
	var header meta.BloomFilterHeader
	n, err := unmarshal(b, &header)
	if err != nil || !in.within(from+int64(n), int64(header.NumBytes)) {
		c.BloomFilterOffset = nil // of a kind that cannot be measured
		return nil
	}
	*c.BloomFilterOffset = m.offset
	return m.copy(in, from, from+int64(n)+int64(header.NumBytes))
}

func (m *merger) finish() error {
	for _, group := range m.waiting {
		for _, c := range group.Columns {
			if c.ColumnIndexOffset != nil {
				*c.ColumnIndexOffset += m.offset
			}
			if c.OffsetIndexOffset != nil {
				*c.OffsetIndexOffset += m.offset + int64(len(m.columnIndexes))
			}
		}
		if err := m.addGroup(group); err != nil {
			return err
		}
	}
	if _, err := m.out.Write(append(m.columnIndexes, m.offsetIndexes...)); err != nil {
		return err
	}
	return m.writeFooter(m.out, m.footer)
}
