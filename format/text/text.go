// Package text reads and writes Hive's default format, TEXTFILE with
// LazySimpleSerDe: one row per line, columns by position, and no quoting.
//
// It reads as Hive does, so a missing or unparsable field is NULL. It writes
// only what reads back the same: where Hive would let a delimiter or a line
// break corrupt a row, this package gives a [*format.RecordError].
package text

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/options"
)

// Format is delimited text. The zero value is Hive's default.
type Format struct {
	// The delimiters are one byte each. By default they are bytes 1, 2 and 3.
	FieldDelimiter, CollectionDelimiter, MapKeyDelimiter string
	// Null spells NULL. Nil means \N.
	Null *string
	// Escape is the one byte that lets text hold delimiters. By default there is none.
	Escape string
	// EscapeLineBreaks lets text hold CR and LF, as Escape and r or n.
	EscapeLineBreaks bool
	// HeaderLines and FooterLines are skipped in every file. In a new file the
	// first header line names the columns, and the others are blank.
	HeaderLines, FooterLines int
	// LastColumnTakesRest lets the last column hold field delimiters.
	LastColumnTakesRest bool
	// ExtendedNesting raises the levels of delimiters from 8 to 24.
	ExtendedNesting bool
	// ExtendedBooleans also reads t, f, 1 and 0.
	ExtendedBooleans bool
	// RawBinary stores binary values as they are, not as base64.
	RawBinary bool
	// TimestampFormats are Java patterns, or "millis", tried before the usual spelling.
	TimestampFormats []string
	// Gzip compresses new files. A file that is read is known by its extension.
	Gzip bool
	// MaxLineSize limits a line's bytes, read or written. Zero means 64 MiB.
	MaxLineSize int
}

var (
	_ format.FileFormat   = Format{}
	_ format.Checker      = Format{}
	_ format.Concatenator = Format{}
)

// Extension returns ".txt" or ".txt.gz".
func (f Format) Extension() string {
	if f.Gzip {
		return ".txt.gz"
	}
	return ".txt"
}

// ParseOptions reads the properties of a table and its SerDe, and passes over
// those that are not about text. Hive has none for compression, so that is
// "text.compression": none or gzip.
func ParseOptions(properties map[string]string) (Format, error) {
	var f Format
	s := options.New(properties)
	delimiter := func(keys ...string) (found string) {
		for _, key := range keys {
			value, _ := s.Raw(key)
			found = cmp.Or(found, parseByte(value))
		}
		return found
	}
	f.FieldDelimiter = delimiter("field.delim", "serialization.format")
	f.CollectionDelimiter = delimiter("collection.delim", "colelction.delim") // misspelled up to Hive 2.3
	f.MapKeyDelimiter = delimiter("mapkey.delim")
	if value, ok := s.Raw("escape.delim"); ok {
		f.Escape = cmp.Or(parseByte(value), `\`)
	}
	if value, ok := s.Raw("serialization.null.format"); ok {
		f.Null = &value
	}
	s.Bool("serialization.escape.crlf", &f.EscapeLineBreaks)
	s.Int("skip.header.line.count", &f.HeaderLines)
	s.Int("skip.footer.line.count", &f.FooterLines)
	s.Bool("serialization.last.column.takes.rest", &f.LastColumnTakesRest)
	var additional, base64 bool
	s.Bool("hive.serialization.extend.nesting.levels", &f.ExtendedNesting)
	s.Bool("hive.serialization.extend.additional.nesting.levels", &additional)
	f.ExtendedNesting = f.ExtendedNesting || additional
	s.Bool("hive.lazysimple.extended_boolean_literal", &f.ExtendedBooleans)
	f.RawBinary = s.Bool("hive.serialization.decode.binary.as.base64", &base64) && !base64
	if value, _ := s.Raw("timestamp.formats"); value != "" {
		for pattern := range strings.SplitSeq(strings.ReplaceAll(value, `\,`, "\x00"), ",") {
			f.TimestampFormats = append(f.TimestampFormats, strings.ReplaceAll(pattern, "\x00", ","))
		}
	}
	options.Choice(s, "text.compression", &f.Gzip, map[string]bool{"none": false, "uncompressed": false, "gzip": true})
	var size int64
	s.Size("text.max-line-size", &size)
	f.MaxLineSize = int(min(size, math.MaxInt32))
	options.Choice(s, "serialization.encoding", new(bool), map[string]bool{"utf-8": true, "utf8": true})
	for _, key := range []string{"line.delim", "textinputformat.record.delimiter"} {
		if value, _ := s.Raw(key); value != "" && value != "\n" && value != "10" {
			s.Fail(key, fmt.Errorf("lines can end only in a newline, not %q", value))
		}
	}
	_, err := f.syntax()
	return f, errors.Join(s.Err("text."), err)
}

// parseByte reads a delimiter as Hive does: a number is that byte, and
// anything else gives the low byte of its first character.
func parseByte(value string) string {
	if value == "" {
		return ""
	}
	if n, err := strconv.ParseInt(value, 10, 8); err == nil {
		return string([]byte{byte(n)})
	}
	if r, size := utf8.DecodeRuneInString(value); size > 1 {
		return string([]byte{byte(r)})
	}
	return value[:1]
}
