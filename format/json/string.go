package json

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// delimiters marks the quotes and backslashes in w. It may also mark bytes
// that are not ASCII, and any after the first quote or backslash.
func delimiters(w uint64) uint64 { return (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs }

// stops marks the first quote, backslash or byte outside ASCII in w, and maybe some after it.
func stops(w uint64) uint64 { return delimiters(w) | w&highs }

// longString is the length beyond which a string is not read a word at a time.
const longString = 96

// plainEnd returns the first quote, backslash or byte outside ASCII from i on.
// In a long run it gives up on some other byte, as [decoder.text] is faster there.
func plainEnd(buf []byte, i int) int {
	for limit := i + longString; ; i += 8 {
		if marks := stops(load(buf, i)); marks != 0 || i == limit {
			return i + firstMarked(marks)&7
		}
	}
}

// text returns the contents of the string whose quote is at i, which last
// until the next call, and its end. It does not check that they are UTF-8.
// Control characters may stand unescaped, as in Flink.
func (d *decoder) text(i int) (text []byte, end int) {
	text = d.buf[i+1 : d.end]
	quote := bytes.IndexByte(text, '"')
	if quote >= 0 && bytes.IndexByte(text[:quote], '\\') < 0 {
		return text[:quote], i + quote + 2
	}
	return d.unescape(i + 1)
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape decodes a string from i on. Half a surrogate pair, which is what
// is left when JavaScript or Java cuts an emoji, becomes U+FFFD.
func (d *decoder) unescape(i int) (text []byte, end int) {
	d.scratch = slices.Grow(d.scratch[:0], len(d.buf))
	buf, out, n := d.buf, d.scratch[:len(d.buf)], 0
	for i < d.end {
		switch c := buf[i]; {
		case c == '"':
			return out[:n], i + 1
		case c != '\\': // copy a word, and keep it up to any quote or backslash
			w := load(buf, i)
			binary.LittleEndian.PutUint64(out[n:n+8], w)
			plain := firstMarked(delimiters(w) &^ w)
			i, n = i+plain, n+plain
		case unescaped[buf[i+1]] != 0:
			out[n] = unescaped[buf[i+1]]
			i, n = i+2, n+1
		default:
			r := hexEscape(buf, i)
			if r < 0 {
				return nil, d.fail(i, `an escape such as \n or \u00e9`)
			}
			if i += 6; utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, hexEscape(buf, i)); r != utf8.RuneError {
					i += 6
				}
			}
			n += utf8.EncodeRune(out[n:], r)
		}
	}
	return nil, d.fail(d.end, "a closing quote")
}

// hexDigits holds each digit's value plus one.
var hexDigits = [256]int8{
	'0': 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
	'A': 11, 12, 13, 14, 15, 16,
	'a': 11, 12, 13, 14, 15, 16,
}

// hexEscape returns the value of the \uXXXX at i, or a negative one.
func hexEscape(buf []byte, i int) rune {
	e := buf[i : i+6]
	if e[0] != '\\' || e[1] != 'u' {
		return -1
	}
	return rune(hexDigits[e[2]]-1)<<12 | rune(hexDigits[e[3]]-1)<<8 | rune(hexDigits[e[4]]-1)<<4 | rune(hexDigits[e[5]]-1)
}
