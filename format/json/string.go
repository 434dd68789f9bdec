package json

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"
)

// unusual marks the bytes of w that are a quote, a backslash or not ASCII.
// Only the first mark is sure.
func unusual(w uint64) uint64 {
	return (((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones) | w) & highs
}

// plainEnd returns the first unusual byte from i on. In a long run it may give
// up on a byte that is not a quote, as [decoder.text] is faster there.
func plainEnd(buf []byte, i int) int {
	for limit := i + 96; ; i += 8 {
		if marks := unusual(load(buf, i)); marks != 0 || i == limit {
			return i + firstMarked(marks)&7
		}
	}
}

// text returns the contents of the string whose quote is at i, which last
// until the next call, and its end. It does not check that they are UTF-8.
// Control characters may stand unescaped, as in Flink.
func (d *decoder) text(i int) (text []byte, end int) {
	msg, out := d.buf[:d.end], d.scratch[:0]
	i++
	for quote, start := -1, i; ; {
		if quote < i {
			n := bytes.IndexByte(msg[i:], '"')
			if n < 0 {
				return nil, d.fail(d.end, "a closing quote")
			}
			quote = i + n
		}
		n := bytes.IndexByte(msg[i:quote], '\\')
		if n < 0 {
			if i == start {
				return msg[i:quote], quote + 1
			}
			d.scratch = append(out, msg[i:quote]...)
			return d.scratch, quote + 1
		}
		out, i = d.escapes(append(out, msg[i:i+n]...), i+n)
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapes decodes a run of escapes. Half a surrogate pair, which is what is
// left when JavaScript or Java cuts an emoji, becomes U+FFFD.
func (d *decoder) escapes(out []byte, i int) ([]byte, int) {
	buf := d.buf
	for buf[i] == '\\' {
		if c := unescaped[buf[i+1]]; c != 0 {
			out, i = append(out, c), i+2
			continue
		}
		r := hexEscape(buf, i)
		if r < 0 {
			return out, d.fail(i, `an escape such as \n or \u00e9`)
		}
		if i += 6; utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, hexEscape(buf, i)); r != utf8.RuneError {
				i += 6
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out, i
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
