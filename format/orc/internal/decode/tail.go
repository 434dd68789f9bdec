// Package decode reads ORC files into columns. It trusts nothing in a file:
// memory grows with the data that is really there, never with what a length claims.
package decode

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/format/orc/internal/codec"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	pool "github.com/hivepipe/hivepipe/internal/column"
)

const (
	// maxSection limits a footer or the metadata, stored or expanded.
	maxSection = 64 << 20
	// tailGuess is what is read at first, in the hope that it holds the footer.
	tailGuess = 16 << 10
)

// File is an ORC file whose tail has been read and checked.
type File struct {
	meta.PostScript
	meta.Footer
	// Schema is the file's own. It is empty for a file of no bytes.
	Schema catalog.Schema

	r          io.ReaderAt
	size       uint64
	end        []byte // the last bytes of the file
	metadataAt uint64
	columns    []uint64 // the ids of Schema's columns
}

// Open reads the tail of a file.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{r: r, size: uint64(size)}
	if size == 0 { // Hive makes these for empty buckets
		return f, nil
	}
	end := make([]byte, min(size, tailGuess))
	if err := f.readAt(end, f.size-uint64(len(end))); err != nil {
		return nil, err
	}
	f.end = end
	footerAt, err := f.readPostScript()
	if err != nil {
		return nil, err
	}
	footer, err := f.section(footerAt, f.FooterLength)
	if err == nil {
		f.Footer, err = meta.ParseFooter(footer)
	}
	if err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	if f.Magic == "" && f.ContentLength != f.metadataAt { // it only happened to parse
		return nil, errNotORC
	}
	if f.Encrypted {
		return nil, fmt.Errorf("it has encrypted columns: %w", errors.ErrUnsupported)
	}
	if err := f.checkStripes(); err != nil {
		return nil, err
	}
	return f, f.readSchema()
}

var errNotORC = errors.New("it does not end as an ORC file does, so it is of another format or was cut short")

func (f *File) readPostScript() (footerAt uint64, err error) {
	last := len(f.end) - 1
	length := int(f.end[last])
	if length == 0 || length+len(meta.Magic) > last {
		return 0, errNotORC
	}
	ps, err := meta.ParsePostScript(f.end[last-length : last])
	if err != nil {
		return 0, errNotORC
	}
	if ps.Magic != meta.Magic { // Hive 0.11 had it only at the start
		head := make([]byte, len(meta.Magic))
		if err := f.readAt(head, 0); err != nil || string(head) != meta.Magic || ps.Magic != "" || ps.FooterLength == 0 {
			return 0, cmp.Or(err, errNotORC)
		}
	}
	ps.ChunkSize = cmp.Or(ps.ChunkSize, 256<<10)
	room := f.size - uint64(1+length+len(meta.Magic))
	switch {
	case len(ps.Version) > 0 && (ps.Version[0] != 0 || len(ps.Version) > 1 && ps.Version[1] > 12):
		return 0, fmt.Errorf("its format version %v is newer than 0.12: %w", ps.Version, errors.ErrUnsupported)
	case ps.Compression > uint64(codec.Brotli):
		return 0, fmt.Errorf("its codec, number %d, is unknown: %w", ps.Compression, errors.ErrUnsupported)
	case ps.FooterLength > room || ps.MetadataLength > room-ps.FooterLength:
		return 0, errors.New("its footer is longer than the file")
	}
	ps.ChunkSize = min(ps.ChunkSize, codec.MaxChunk)
	f.PostScript = ps
	footerAt = f.size - uint64(1+length) - ps.FooterLength
	f.metadataAt = footerAt - ps.MetadataLength
	return footerAt, nil
}

func (f *File) checkStripes() error {
	const maxRows = 1 << 40
	var rows uint64
	at := uint64(len(meta.Magic))
	for i, s := range f.Stripes {
		if max(s.Offset, s.IndexLength, s.DataLength, s.FooterLength) > f.size || s.Offset < at || s.Offset+s.Size() > f.metadataAt {
			return fmt.Errorf("stripe %d overlaps another or lies outside the file", i)
		}
		at, rows = s.Offset+s.Size(), rows+min(s.Rows, maxRows)
	}
	if rows != f.Rows || rows >= maxRows {
		return fmt.Errorf("its footer counts %d rows, and its stripes %d", f.Rows, rows)
	}
	return nil
}

// Codec returns the file's codec.
func (f *File) Codec() codec.Kind { return codec.Kind(f.Compression) }

// StripeStats returns the metadata section, and whether it has an entry for each stripe.
func (f *File) StripeStats() (section []byte, whole bool, err error) {
	var n int
	if section, err = f.section(f.metadataAt, f.MetadataLength); err == nil {
		n, err = meta.CountStripeStats(section)
	}
	if err != nil {
		return nil, false, fmt.Errorf("stripe statistics: %w", err)
	}
	return section, n == len(f.Stripes), nil
}

// ReadAt reads the file as stored, from memory if it can. It is an error to
// read beyond the end.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.readAt(p, uint64(offset)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *File) readAt(p []byte, offset uint64) error {
	if held := f.size - uint64(len(f.end)); offset >= held && offset+uint64(len(p)) <= f.size {
		copy(p, f.end[offset-held:])
		return nil
	}
	n, err := f.r.ReadAt(p, int64(offset))
	if n == len(p) {
		return nil
	}
	if err == nil || errors.Is(err, io.EOF) { // which must not pass for the end of the rows
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading at byte %d: %w", offset, err)
}

// section returns a range of the file, expanded.
func (f *File) section(offset, length uint64) (out []byte, err error) {
	errTooLong := fmt.Errorf("it is longer than the limit of %d MiB", maxSection>>20)
	if length > maxSection {
		return nil, errTooLong
	}
	src := &source{File: f, mem: arena.New(pool.Allocator(nil)), window: maxWindow}
	defer src.mem.Release()
	s := &stream{source: src, offset: offset, left: length}
	for {
		b, err := s.peek(1)
		if err != nil || len(b) == 0 {
			return slices.Clip(out), err
		}
		if len(out)+len(b) > maxSection {
			return nil, errTooLong
		}
		out = append(out, b...)
		s.discard(len(b))
	}
}
