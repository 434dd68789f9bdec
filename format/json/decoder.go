package json

import (
	"bytes"
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/internal/decoding"
	"github.com/hivepipe/hivepipe/format/registry"
)

// The decoder scans a copy of the message that has a sentinel and padding
// after it. The sentinel is no part of any token, so loops need not test for
// the end, and the padding lets them load whole words. A syntax error sets
// err and returns the sentinel's position, at which every caller stops in turn.
const sentinel = 0xff

type decoder struct {
	decoding.Rows
	root     *object
	options  format.UnknownFields
	required bool // FailOnMissingField
	latin1   bool // binary is text with a character for each byte, and not base64
	debezium bool // which sends a decimal as base64, unless it is told otherwise

	errNoUnit, errNoScale error

	changeColumns []decoding.ChangeColumn
	changeNodes   []*node // beside them

	buf    []byte // the message, the sentinel and the padding
	end    int    // where the sentinel is
	prefix int    // bytes of the message before buf
	err    error

	scratch     []byte // the last string that had to be rewritten
	folded      []byte
	stranger    []byte // the last key that was not remembered, under Inspects
	decoded     []byte
	digits      [48]byte
	keys        decoding.Keys
	unknown     unknownValue
	decimalKeys *object
}

// load takes in a message, without any byte order mark or schema id.
func (d *decoder) load(msg []byte) {
	text := msg
	if len(msg) > 0 && msg[0] != '{' {
		text = decoding.TrimBOM(msg)
		if _, rest, ok := registry.Cut(msg); ok && len(rest) > 0 && (rest[0] == '{' || rest[0] == '[' || string(rest) == "null") {
			text = rest
		}
	}
	d.buf = decoding.Padded(d.buf, text)
	d.end, d.prefix, d.err = len(text), len(msg)-len(text), nil
	d.buf[d.end] = sentinel
}

// isTombstone reports whether the message is null, as some producers write one.
func (d *decoder) isTombstone(i int) bool { return d.word(i, "null") && d.blanks(i+4) == d.end }

// Decode implements format.Decoder.
func (d *decoder) Decode(_ context.Context, msg []byte) (int, error) {
	if err := d.Begin(msg); err != nil {
		return 0, err
	}
	d.load(msg)
	first := d.Len()
	row := first
	for i := d.blanks(0); i < d.end; i = d.blanks(i) {
		switch {
		case d.buf[i] == '{':
			i = d.row(i, row)
			row++
		case d.buf[i] == '[':
			i, row = d.rows(i, row)
		case row == first && d.isTombstone(i):
			i = d.end
		case row == first:
			i = d.fail(i, "an object")
		default:
			i = d.fail(i, "the end of the message, or another object")
		}
	}
	if d.err != nil {
		return 0, d.Reject(d.err)
	}
	return d.End(row - first)
}

// row reads the object at i.
func (d *decoder) row(i, row int) int {
	i = d.object(d.root, i, row)
	d.EndRow(row, d.root.last.field != nil)
	return i
}

// rows reads an array of rows.
func (d *decoder) rows(i, row int) (end, next int) {
	i, more := d.open(i, ']')
	for ; more; row++ {
		if d.buf[i] != '{' {
			return d.fail(i, "an object"), row
		}
		i, more = d.next(d.row(i, row), ']')
	}
	return i, row
}

// Flush implements format.Decoder. It lets go of what a huge message needed.
func (d *decoder) Flush() arrow.RecordBatch {
	if decoding.ReleaseHuge(d.buf) {
		d.buf, d.scratch, d.folded, d.stranger, d.decoded, d.keys = nil, nil, nil, nil, nil, decoding.Keys{}
	}
	return d.Rows.Flush()
}

// syntaxError puts off wording until it is asked for.
type syntaxError struct {
	offset int
	found  []byte // nil at the end of the message
	want   string
}

func (e *syntaxError) Error() string {
	found := "the end of the message"
	if e.found != nil {
		found = fmt.Sprintf("%.12q", e.found)
	}
	if len(e.found) > 0 && (bytes.IndexByte(e.found, 0) >= 0 || e.found[0] >= utf8.RuneSelf) {
		found += "; a message must be JSON in UTF-8"
	}
	return fmt.Sprintf("invalid JSON at byte %d: expected %s, found %s", e.offset, e.want, found)
}

func (d *decoder) fail(i int, want string) int {
	if d.err == nil {
		i = min(i, d.end)
		d.err = &syntaxError{d.prefix + i, append([]byte(nil), d.buf[i:min(i+12*utf8.UTFMax, d.end)]...), want}
	}
	return d.end
}
