package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"

	meta "github.com/xitongsys/parquet-go/parquet"
)

// levelStep is how many levels are decoded at a time.
const levelStep = 4096

// leafReader decodes one leaf column into the buffers of a batch.
type leafReader struct {
	*field
	*decoding
	path    string
	pages   pageReader
	convert converter // nil for text and binary
	stored  int       // see storedWidth
	width   int       // of what convert makes

	// The chunk.
	unread        int64  // levels in pages yet to be opened
	dictionary    []byte // what convert made of it, or else its page
	spans         []byte // as span, for a dictionary of text or binary
	longest       uint32 // of the spans
	hasDictionary bool

	// The page.
	left       int // definition levels yet to be read
	repReader  hybridReader
	defReader  hybridReader
	ahead      []uint8 // repetition levels that are decoded but not yet taken
	aheadSpace []uint8
	source     func(l *leafReader, n int) error // appends n values
	plain      []byte
	bit        uint // of plain booleans
	indices    hybridReader
	transcoder *transcoder

	// The batch: levels for each slot, and values for those that are not NULL.
	defs, reps []byte
	values     []byte // of text and binary, the offsets
	text       []byte
	count      int
}

// decoding is what the leaves of a reader share.
type decoding struct {
	batch   arena // reset for each batch
	limit   int64 // on batch.held
	scratch []uint32
	bytes   []byte
}

// grow is arena.extend within the limit of the batch.
func (d *decoding) grow(b *[]byte, n int) ([]byte, error) {
	if len(*b)+n+slack > cap(*b) && d.batch.held+int64(n) > d.limit {
		return nil, errTooLarge
	}
	return d.batch.extend(b, n), nil
}

func (l *leafReader) start(c *meta.ColumnChunk) error {
	if err := l.pages.start(c); err != nil {
		return err
	}
	if c.MetaData.Type != l.element.GetType() || l.stored < 0 {
		return damaged("its type is %s in the schema and %s in the row group", l.element.GetType(), c.MetaData.Type)
	}
	l.unread, l.left, l.ahead, l.hasDictionary = c.MetaData.NumValues, 0, nil, false
	return nil
}

// dropBatch frees what was decoded and not handed over.
func (l *leafReader) dropBatch() {
	l.batch.free(&l.defs)
	l.batch.free(&l.reps)
	l.batch.free(&l.values)
	l.batch.free(&l.text)
	l.count = 0
}

func (l *leafReader) close() {
	l.dropBatch()
	l.pages.buffers.free(&l.dictionary)
	l.pages.buffers.free(&l.spans)
	l.pages.free()
}

// read decodes some rows, which if last are all that the chunk has left.
func (l *leafReader) read(rows int, last bool) error {
	if l.convert == nil {
		l.values = l.batch.reserve(l.values, 4+4*rows)[:4]
		clear(l.values)
	} else {
		l.values = l.batch.reserve(l.values, l.width*rows)
	}
	// A row with a list ends only where the next starts, perhaps in another page.
	for (rows > 0 || l.rep > 0) && (l.left > 0 || l.unread > 0) {
		if l.left == 0 {
			if err := l.nextPage(); err != nil {
				return err
			}
			continue
		}
		n, started, err := l.takeRows(rows)
		if err != nil {
			return err
		} else if n == 0 {
			break
		}
		rows -= started
		if err := l.takeValues(n); err != nil {
			return err
		}
	}
	if rows > 0 || last && (l.left > 0 || l.unread > 0) || l.rep > 0 && l.reps[0] != 0 {
		return damaged("its values do not match the row group's count of rows")
	}
	return nil
}

// takeRows returns how many of the page's next levels belong to the current
// row and up to rows more, and how many rows start among them.
func (l *leafReader) takeRows(rows int) (n, started int, err error) {
	if l.rep == 0 {
		n = min(rows, l.left, levelStep)
		return n, n, nil
	}
	if len(l.ahead) == 0 {
		l.aheadSpace = resize(l.aheadSpace, min(l.left, levelStep))
		if l.ahead = l.aheadSpace; !readLevels(&l.repReader, l.ahead) {
			return 0, 0, damaged("its repetition levels are cut short")
		}
	}
	n, started = len(l.ahead), bytes.Count(l.ahead, []byte{0})
	for started > rows {
		// Each level starts a row at most, so none of these can belong to ours.
		excess := started - rows
		n -= excess
		started -= bytes.Count(l.ahead[n:n+excess], []byte{0})
	}
	reps, err := l.grow(&l.reps, n)
	l.ahead = l.ahead[copy(reps, l.ahead):]
	return n, started, err
}

// takeValues reads n definition levels, and the values that they say are there.
func (l *leafReader) takeValues(n int) error {
	defs, err := l.grow(&l.defs, n)
	if err != nil {
		return err
	}
	if l.def == 0 {
		clear(defs)
	} else if !readLevels(&l.defReader, defs) {
		return damaged("its definition levels are cut short")
	}
	l.left -= n
	if n = bytes.Count(defs, []byte{l.def}); n == 0 {
		return nil
	}
	l.count += n
	return l.source(l, n)
}

func (l *leafReader) nextPage() error {
	header, body, err := l.pages.nextPage()
	if err != nil {
		return err
	}
	size := int(header.UncompressedPageSize)
	v1, v2, dictionary := header.DataPageHeader, header.DataPageHeaderV2, header.DictionaryPageHeader
	switch {
	case header.Type == meta.PageType_DICTIONARY_PAGE && dictionary != nil:
		if body, err = l.pages.decompress(body, size); err != nil {
			return err
		}
		return l.readDictionary(dictionary, body)
	case header.Type == meta.PageType_DATA_PAGE && v1 != nil:
		if body, err = l.pages.decompress(body, size); err != nil {
			return err
		}
		if body, err = cutLevels(&l.repReader, body, l.rep, v1.RepetitionLevelEncoding); err != nil {
			return err
		}
		if body, err = cutLevels(&l.defReader, body, l.def, v1.DefinitionLevelEncoding); err != nil {
			return err
		}
		return l.startValues(v1.NumValues, v1.Encoding, body)
	case header.Type == meta.PageType_DATA_PAGE_V2 && v2 != nil:
		reps, defs := int(v2.RepetitionLevelsByteLength), int(v2.DefinitionLevelsByteLength)
		if reps < 0 || defs < 0 || reps+defs > min(len(body), size) {
			return damaged("a page's levels are longer than the page")
		}
		l.repReader = hybridReader{data: body[:reps], width: uint(levelWidth(l.rep))}
		l.defReader = hybridReader{data: body[reps : reps+defs], width: uint(levelWidth(l.def))}
		if body = body[reps+defs:]; v2.IsCompressed {
			if body, err = l.pages.decompress(body, size-reps-defs); err != nil {
				return err
			}
		}
		return l.startValues(v2.NumValues, v2.Encoding, body)
	case header.Type == meta.PageType_INDEX_PAGE:
		return nil
	}
	return damaged("a page of type %d lacks its header", header.Type)
}

// cutLevels starts r on the levels of a version 1 page, and returns the rest.
func cutLevels(r *hybridReader, page []byte, highest uint8, encoding meta.Encoding) ([]byte, error) {
	if highest == 0 {
		return page, nil
	} else if encoding != meta.Encoding_RLE {
		return nil, fmt.Errorf("levels in the encoding %s are not supported", encoding)
	}
	if len(page) < 4 || int(binary.LittleEndian.Uint32(page)) > len(page)-4 {
		return nil, damaged("a page's levels are longer than the page")
	}
	from, to := nextPlain(page, 0, 0)
	*r = hybridReader{data: page[from:to], width: uint(levelWidth(highest))}
	return page[to:], nil
}

func (l *leafReader) startValues(count int32, encoding meta.Encoding, data []byte) (err error) {
	if count < 0 || int64(count) > l.unread {
		return damaged("a page has %d values, and its column only %d more", count, l.unread)
	}
	l.left, l.unread = int(count), l.unread-int64(count)
	isBoolean := l.element.GetType() == meta.Type_BOOLEAN
	switch {
	case encoding == meta.Encoding_PLAIN && isBoolean:
		l.source, l.plain, l.bit = (*leafReader).readBooleans, data, 0
	case encoding == meta.Encoding_PLAIN || len(data) == 0:
		l.source, l.plain = (*leafReader).readPlain, data
	case encoding == meta.Encoding_PLAIN_DICTIONARY || encoding == meta.Encoding_RLE_DICTIONARY:
		if !l.hasDictionary || data[0] > 32 {
			return damaged("a page of indices has no dictionary, or too many bits")
		}
		l.source, l.indices = (*leafReader).readIndexed, hybridReader{data: data[1:], width: uint(data[0])}
	default:
		l.source = (*leafReader).readTranscoded
		l.transcoder, err = newTranscoder(l.element, count, encoding, data)
	}
	return err
}
