package csv

import (
	"bytes"
	"errors"
	"unicode/utf8"
)

var (
	errUnclosed   = errors.New("a quote is not closed")
	errAfterQuote = errors.New("text follows a closing quote")
	errLoneEscape = errors.New("the message ends with the escape character")
)

// scanner splits a message into fields. Lines end with LF, CRLF or CR.
type scanner struct {
	delimiter, quote, escape []byte // the last two may be empty
	// The first bytes of what interrupts a bare field, a quoted one, and either.
	stopsBare, stopsQuoted, stopsPlain [256]bool

	rest    []byte
	scratch []byte
}

func newScanner(delimiter, quote, escape rune) scanner {
	var s scanner
	s.delimiter = utf8.AppendRune(nil, delimiter)
	s.stopsBare[s.delimiter[0]], s.stopsBare['\n'], s.stopsBare['\r'] = true, true, true
	if quote != 0 {
		s.quote = utf8.AppendRune(nil, quote)
		s.stopsQuoted[s.quote[0]] = true
	}
	if escape != 0 {
		s.escape = utf8.AppendRune(nil, escape)
		s.stopsBare[s.escape[0]], s.stopsQuoted[s.escape[0]] = true, true
	}
	for c := range s.stopsPlain {
		s.stopsPlain[c] = s.stopsBare[c] || s.stopsQuoted[c]
	}
	return s
}

func startsWith(text, mark []byte) bool {
	return len(mark) > 0 && len(text) >= len(mark) && text[0] == mark[0] && (len(mark) == 1 || string(text[:len(mark)]) == string(mark))
}

func atLineEnd(text []byte) bool { return len(text) == 0 || text[0] == '\n' || text[0] == '\r' }

func (s *scanner) skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') && text[0] != s.delimiter[0] {
		text = text[1:]
	}
	return text
}

// nextLine moves to the next line that holds a row, and reports whether there is one.
func (s *scanner) nextLine(comments bool) bool {
	for len(s.rest) > 0 {
		switch text := s.skipBlanks(s.rest); {
		case atLineEnd(text):
			s.rest = text[min(1, len(text)):]
		case comments && text[0] == '#':
			s.rest = bytes.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		default:
			return true
		}
	}
	return false
}

// field is a field's contents, which last until the next is read.
type field struct {
	text   []byte
	raw    []byte // as spelled in the message
	quoted bool
	last   bool // of its line
}

func (s *scanner) next(f *field) error {
	// Most fields have no mark in them, and end at a delimiter of one byte.
	text, i := s.rest, 0
	for i < len(text) && !s.stopsPlain[text[i]] {
		i++
	}
	switch {
	case i == len(text):
		s.rest = nil
	case len(s.delimiter) == 1 && text[i] == s.delimiter[0]:
		s.rest = text[i+1:]
	default:
		return s.nextMarked(f)
	}
	f.text, f.raw, f.quoted, f.last = text[:i], text[:i], false, i == len(text)
	return nil
}

func (s *scanner) nextMarked(f *field) (err error) {
	rest := s.skipBlanks(s.rest)
	if f.quoted = startsWith(rest, s.quote); f.quoted {
		f.text, rest, err = s.read(rest[len(s.quote):], true)
		rest = s.skipBlanks(rest)
	} else {
		f.text, rest, err = s.read(s.rest, false)
	}
	f.raw = s.rest[:len(s.rest)-len(rest)]
	if f.last = atLineEnd(rest); f.last || err != nil {
		s.rest = rest
		return err
	}
	if !startsWith(rest, s.delimiter) {
		return errAfterQuote
	}
	s.rest = rest[len(s.delimiter):]
	return nil
}

// read returns a field's contents, which it copies only if they have an
// escape or a doubled quote, and what follows them and any closing quote.
func (s *scanner) read(text []byte, quoted bool) (contents, rest []byte, err error) {
	stops := &s.stopsBare
	if quoted {
		stops = &s.stopsQuoted
	}
	s.scratch = s.scratch[:0]
	for i := 0; ; {
		for i < len(text) && !stops[text[i]] {
			i++
		}
		switch rest = text[i:]; {
		case !quoted && (startsWith(rest, s.delimiter) || atLineEnd(rest)):
			return s.finish(text[:i]), rest, nil
		case len(rest) == 0:
			return nil, nil, errUnclosed
		case quoted && startsWith(rest, s.quote):
			if rest = rest[len(s.quote):]; !startsWith(rest, s.quote) {
				return s.finish(text[:i]), rest, nil
			}
			s.scratch = append(append(s.scratch, text[:i]...), s.quote...)
			text, i = rest[len(s.quote):], 0
		case startsWith(rest, s.escape):
			if rest = rest[len(s.escape):]; len(rest) == 0 {
				return nil, nil, errLoneEscape
			}
			s.scratch = append(append(s.scratch, text[:i]...), unescape(rest[0]))
			text, i = rest[1:], 0
		default: // a character that only starts as a mark does
			i++
		}
	}
}

func (s *scanner) finish(tail []byte) []byte {
	if len(s.scratch) == 0 {
		return tail
	}
	s.scratch = append(s.scratch, tail...)
	return s.scratch
}

func unescape(c byte) byte {
	switch c {
	case 'n':
		return '\n'
	case 'r':
		return '\r'
	case 't':
		return '\t'
	case '0':
		return 0
	}
	return c
}
