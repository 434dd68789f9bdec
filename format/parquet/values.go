package parquet

import (
	"fmt"

	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var errValues = damaged("a page's values are cut short or malformed")

// span locates a value in a page.
type span struct{ from, length uint32 }

func (l *leafReader) readBooleans(n int) error {
	if int(l.bit)+n > 8*len(l.plain) {
		return errValues
	}
	out, err := l.grow(&l.values, n)
	if err == nil {
		spreadBits(out[:n+7], l.plain[:cap(l.plain)], l.bit)
		l.bit += uint(n)
	}
	return err
}

func (l *leafReader) readPlain(n int) error {
	if n*l.stored > len(l.plain) {
		return errValues
	}
	if l.convert == nil {
		l.scratch = resize(l.scratch, 2*n)
		spans := nocopy.Slice[span](nocopy.Bytes(l.scratch))
		used := findSpans(spans, l.plain, l.stored)
		if used < 0 {
			return errValues
		}
		page := l.plain
		l.plain = page[used:]
		return l.appendText(page, spans, nil)
	}
	out, err := l.grow(&l.values, n*l.width)
	if err != nil {
		return err
	}
	used := l.convert(out, l.plain)
	if used < 0 {
		return errValues
	}
	l.plain = l.plain[used:]
	return nil
}

// findSpans locates PLAIN values, and returns the bytes that they take, or -1.
func findSpans(spans []span, page []byte, width int) int {
	size, position := len(page), 0
	page = page[:cap(page)]
	for i := range spans {
		from, to := nextPlain(page, position, width)
		if to > size {
			return -1
		}
		spans[i], position = span{uint32(from), uint32(to - from)}, to
	}
	return position
}

// appendText appends the spans of a page: those at indices, or all if that is nil.
func (l *leafReader) appendText(page []byte, spans []span, indices []uint32) error {
	if indices != nil && l.longest <= 32 {
		return l.appendShortText(page, spans, indices)
	}
	if indices != nil {
		l.bytes = resize(l.bytes, 8*len(indices))
		picked := nocopy.Slice[span](l.bytes)
		if !lookUp(picked, spans, indices) {
			return errValues
		}
		spans = picked
	}
	room, err := l.grow(&l.values, 4*len(spans))
	if err != nil {
		return err
	}
	start := len(l.text)
	offsets, end := nocopy.Slice[int32](room)[:len(spans)], start
	for i, s := range spans {
		end += int(s.length)
		offsets[i] = int32(end)
	}
	if _, err := l.grow(&l.text, end-start); err != nil {
		return err
	}
	copySpans(l.text[start:cap(l.text)], page[:cap(page)], spans)
	return nil
}

// appendShortText takes one pass, where every value fits two moves.
func (l *leafReader) appendShortText(page []byte, spans []span, indices []uint32) error {
	room, err := l.grow(&l.values, 4*len(indices))
	if err != nil {
		return err
	}
	end := len(l.text)
	if _, err := l.grow(&l.text, len(indices)*int(l.longest)); err != nil {
		return err
	}
	if end = packShort(nocopy.Slice[int32](room), l.text[:cap(l.text)], end, page, spans, indices, l.longest > 16); end < 0 {
		return errValues
	}
	l.text = l.text[:end]
	return nil
}

// packShort copies the spans at indices to text from end on, and returns the
// new end, or -1. Text and page have slack.
func packShort(offsets []int32, text []byte, end int, page []byte, spans []span, indices []uint32, twoMoves bool) int {
	offsets = offsets[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(spans) {
			return -1
		}
		s := spans[index]
		from := int(s.from)
		dst, src := (*[32]byte)(text[end:end+32]), (*[32]byte)(page[from:from+32])
		if *(*[16]byte)(dst[:]) = [16]byte(src[:]); twoMoves {
			*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
		}
		end += int(s.length)
		offsets[i] = int32(end)
	}
	return end
}

// copySpans packs spans of src into dst. Both have slack.
func copySpans(dst, src []byte, spans []span) {
	end := 0
	for _, s := range spans {
		from, length := int(s.from), int(s.length)
		if length <= slack {
			copyShort(dst[end:end+slack], src[from:from+slack])
		} else {
			copy(dst[end:], src[from:from+length])
		}
		end += length
	}
}

func (l *leafReader) readDictionary(header *meta.DictionaryPageHeader, page []byte) error {
	if e := header.Encoding; e != meta.Encoding_PLAIN && e != meta.Encoding_PLAIN_DICTIONARY || l.element.GetType() == meta.Type_BOOLEAN {
		return fmt.Errorf("a dictionary of %s in the encoding %s is not supported", l.element.GetType(), e)
	}
	least := l.stored
	if least == 0 {
		least = 4
	}
	entries := int(header.NumValues)
	if entries < 0 || entries*least > len(page) {
		return errValues
	}
	l.dictionary, l.spans, l.hasDictionary = l.dictionary[:0], l.spans[:0], true
	if l.convert != nil {
		out, err := l.pages.grow(&l.dictionary, entries*l.width)
		if err == nil && l.convert(out, page) < 0 {
			return errValues
		}
		return err
	}
	kept, err := l.pages.grow(&l.dictionary, len(page))
	if err != nil {
		return err
	}
	copy(kept, page)
	spans, err := l.pages.grow(&l.spans, 8*entries)
	if err != nil {
		return err
	} else if findSpans(nocopy.Slice[span](spans), kept, l.stored) < 0 {
		return errValues
	}
	l.longest = 0
	for _, s := range nocopy.Slice[span](spans) {
		l.longest = max(l.longest, s.length)
	}
	return nil
}

func (l *leafReader) readIndexed(n int) error {
	l.scratch = resize(l.scratch, n)
	if !readHybrid(&l.indices, l.scratch) {
		return errValues
	}
	if l.convert == nil {
		return l.appendText(l.dictionary, nocopy.Slice[span](l.spans), l.scratch)
	}
	out, err := l.grow(&l.values, n*l.width)
	if err == nil && !byWidth[l.width].lookUp(out, l.dictionary, l.scratch) {
		return errValues
	}
	return err
}

func lookUp[T any](out, dictionary []T, indices []uint32) bool {
	out = out[:len(indices)]
	for i, index := range indices {
		if int(index) >= len(dictionary) {
			return false
		}
		out[i] = dictionary[index]
	}
	return true
}

// loops are those that move values of one width.
type loops struct {
	lookUp  func(out, dictionary []byte, indices []uint32) bool
	scatter func(out, values, valid []byte)
}

var byWidth = [...]loops{
	1: loopsOf[uint8](), 2: loopsOf[uint16](), 4: loopsOf[uint32](), 8: loopsOf[uint64](), 16: loopsOf[[2]uint64](),
}

func loopsOf[T any]() loops {
	return loops{
		lookUp: func(out, dictionary []byte, indices []uint32) bool {
			return lookUp(nocopy.Slice[T](out), nocopy.Slice[T](dictionary), indices)
		},
		scatter: func(out, values, valid []byte) { scatter(nocopy.Slice[T](out), nocopy.Slice[T](values), valid) },
	}
}
