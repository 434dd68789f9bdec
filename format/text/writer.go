package text

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/gzip"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/column"
)

const blockSize = 4 << 20

// Check implements [format.Checker].
func (f Format) Check(schema catalog.Schema, batch arrow.RecordBatch, _ format.Env) error {
	s, err := f.syntaxFor(schema)
	if err != nil {
		return err
	}
	p, err := s.newPrinter(schema, batch)
	for i := 0; err == nil && i < int(batch.NumRows()); i++ {
		err = p.row(i, true)
	}
	return err
}

// NewEncoder implements [format.FileFormat]. A batch that is refused adds no row.
func (f Format) NewEncoder(schema catalog.Schema, env format.Env) (format.Encoder, error) {
	s, err := f.syntaxFor(schema)
	if err != nil {
		return nil, err
	}
	return &encoder{syntax: s, schema: schema, block: block{mem: column.Allocator(env.Allocator)}}, nil
}

type encoder struct {
	*syntax
	schema catalog.Schema
	block
}

func (e *encoder) Write(batch arrow.RecordBatch) error {
	p, err := e.newPrinter(e.schema, batch)
	if err != nil {
		return err
	}
	before := e.size
	for i := range int(batch.NumRows()) {
		if err := p.row(i, false); err != nil {
			e.truncate(before)
			return err
		}
		p.line = append(p.line, '\n')
		_, _ = e.block.Write(p.line)
	}
	e.rows += batch.NumRows()
	return nil
}

func (e *encoder) Memory() int64 { return e.size + int64(len(e.free)) }
func (e *encoder) Full() bool    { return e.size >= blockSize }

// Finish makes each compressed block a gzip member, so that blocks can be joined.
func (e *encoder) Finish() (format.Block, error) {
	lines := e.block
	e.block = block{mem: e.mem}
	if !e.Gzip || lines.rows == 0 {
		return &lines, nil
	}
	defer lines.Release()
	packed := &block{mem: e.mem, rows: lines.rows}
	if err := member(packed, lines.writeTo); err != nil {
		packed.Release()
		return nil, err
	}
	return packed, nil
}

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func member(w io.Writer, fill func(io.Writer) error) error {
	z := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(z)
	z.Reset(w)
	defer z.Reset(nil)
	return errors.Join(fill(z), z.Close())
}

// block holds bytes in pages, which grow with it and are never copied.
type block struct {
	mem        memory.Allocator
	pages      [][]byte
	free       []byte // the end of the last page
	size, rows int64
}

func (b *block) Rows() int64 { return b.rows }
func (b *block) Size() int64 { return b.size }
func (b *block) Release()    { b.truncate(0); b.rows = 0 }

func (b *block) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(b.free) == 0 {
			b.free = b.mem.Allocate(1 << min(10+len(b.pages), 18))
			b.pages = append(b.pages, b.free)
		}
		n := copy(b.free, rest)
		rest, b.free = rest[n:], b.free[n:]
	}
	b.size += int64(len(p))
	return len(p), nil
}

func (b *block) truncate(size int64) {
	spare := b.size + int64(len(b.free)) - size
	b.size, b.free = size, nil
	for n := len(b.pages) - 1; n >= 0; n-- {
		last := b.pages[n]
		if spare < int64(len(last)) {
			b.free = last[len(last)-int(spare):]
			return
		}
		b.mem.Free(last)
		b.pages, spare = b.pages[:n], spare-int64(len(last))
	}
}

func (b *block) writeTo(w io.Writer) error {
	for i, page := range b.pages {
		if i == len(b.pages)-1 {
			page = page[:len(page)-len(b.free)]
		}
		if _, err := w.Write(page); err != nil {
			return err
		}
	}
	return nil
}

// NewWriter implements [format.FileFormat].
func (f Format) NewWriter(w io.Writer, schema catalog.Schema, _ format.Env) (format.Writer, error) {
	s, err := f.syntaxFor(schema)
	if err != nil {
		return nil, err
	}
	out := &writer{syntax: s, w: w}
	if f.HeaderLines > 0 {
		names := make([]string, len(schema))
		for i, c := range schema {
			names[i] = strings.Join(strings.Fields(c.Name), " ")
		}
		out.put(append([]byte(strings.Join(names, s.delimiters[:1])), blankLines(f.HeaderLines)...))
	}
	return out, nil
}

func blankLines(n int) []byte { return bytes.Repeat([]byte{'\n'}, n) }

type writer struct {
	*syntax
	w    io.Writer
	rows int64
	err  error
}

func (w *writer) put(lines []byte) {
	fill := func(to io.Writer) error { _, err := to.Write(lines); return err }
	switch {
	case w.err != nil:
	case w.Gzip:
		w.err = member(w.w, fill)
	default:
		w.err = fill(w.w)
	}
}

func (w *writer) Append(from format.Block) error {
	b, ok := from.(*block)
	switch {
	case w.err != nil:
	case !ok:
		w.err = errors.New("the block is not text")
	default:
		w.err, w.rows = b.writeTo(w.w), w.rows+b.rows
	}
	return w.err
}

func (w *writer) Close() error {
	if w.FooterLines > 0 || w.rows == 0 { // even an empty gzip file has a member
		w.put(blankLines(w.FooterLines))
	}
	return w.err
}
