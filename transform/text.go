package transform

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

var textFunctions = map[string]function{
	"||":               {"text text", bindConcat},
	"CONCAT":           {"text text*", bindConcat},
	"CONCAT_WS":        {"text text*", bindConcatWS},
	"UPPER":            {"text", bindCaseMapping(cases.Upper)},
	"LOWER":            {"text", bindCaseMapping(cases.Lower)},
	"CHAR_LENGTH":      monadic("text", intType, length),
	"CHARACTER_LENGTH": monadic("text", intType, length),
	"LENGTH":           monadic("text", intType, length),
	"TRIM":             {"text text?", bindTrim(strings.Trim)},
	"LTRIM":            {"text text?", bindTrim(strings.TrimLeft)},
	"RTRIM":            {"text text?", bindTrim(strings.TrimRight)},
	"SUBSTRING":        {"text integer integer?", bindSubstring},
	"SUBSTR":           {"text integer integer?", bindSubstring},
	"LEFT":             dyadic("text integer", stringType, func(s string, n int64) string { return s[:skip(s, n)] }),
	"RIGHT":            dyadic("text integer", stringType, func(s string, n int64) string { return s[skip(s, length(s)-max(n, 0)):] }),
	"LPAD":             {"text integer text", bindPad(true)},
	"RPAD":             {"text integer text", bindPad(false)},
	"REPEAT":           {"text integer", bindRepeat},
	"REVERSE":          {"text", func(b *binder, args []*node) *node { return spell(b, args[0], appendReversed) }},
	"REPLACE":          {"text text text", bindReplace},
	"POSITION":         {"text text integer?", bindLocate},
	"LOCATE":           {"text text integer?", bindLocate},
	"INSTR":            dyadic("text text", intType, func(s, part string) int64 { return locate(part, s, 1) }),
	"STARTSWITH":       dyadic("text text", booleanType, strings.HasPrefix),
	"ENDSWITH":         dyadic("text text", booleanType, strings.HasSuffix),
	"SPLIT_INDEX":      {"text text integer", bindSplitIndex},
	"SPLIT":            {"text text", bindSplit},
	"MD5":              {"bytes", bindHash(md5.New)},
	"SHA1":             {"bytes", bindHash(sha1.New)},
	"SHA256":           {"bytes", bindHash(sha256.New)},
	"SHA512":           {"bytes", bindHash(sha512.New)},
	"TO_BASE64":        {"bytes", bindBase64},
	"UUID":             {"", bindUUID},
}

// maxGrownText bounds a value that a function makes by repeating its arguments.
const maxGrownText = 64 << 20

var errTooLong = fmt.Errorf("the result is longer than %d MiB", maxGrownText>>20)

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// skip returns the bytes that the first n characters of s take.
func skip(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	for i := range s {
		if n <= 0 {
			return i
		}
		n--
	}
	return len(s)
}

func bindConcat(b *binder, args []*node) *node {
	text := b.text
	return b.combine(stringType, args, func(_ *frame, rows []int32, in []*vector, out *vector) error {
		results := values[string](out)
		for _, i := range rows {
			dst, null := text.spare(), false
			for _, v := range in {
				if null = v.null[i]; null {
					break
				}
				dst = append(dst, values[string](v)[i]...)
			}
			results[i], out.null[i] = text.keep(dst), null
		}
		return nil
	})
}

func bindConcatWS(b *binder, args []*node) *node {
	text := b.text
	return b.combine(stringType, args, func(_ *frame, rows []int32, in []*vector, out *vector) error {
		separators, results := values[string](in[0]), values[string](out)
		for _, i := range rows {
			if out.null[i] = in[0].null[i]; out.null[i] {
				continue
			}
			dst, separator := text.spare(), ""
			for _, v := range in[1:] {
				if !v.null[i] {
					dst, separator = append(append(dst, separator...), values[string](v)[i]...), separators[i]
				}
			}
			results[i] = text.keep(dst)
		}
		return nil
	})
}

// bindCaseMapping follows Unicode's full rules, as Java does: "ß" becomes "SS".
func bindCaseMapping(newCaser func(language.Tag, ...cases.Option) cases.Caser) builder {
	return func(b *binder, args []*node) *node {
		caser := newCaser(language.Und)
		var ascii [utf8.RuneSelf]byte
		for c := range ascii {
			ascii[c] = byte(c)
		}
		copy(ascii[:], caser.String(string(ascii[:])))
		return spell(b, args[0], func(dst []byte, s string) []byte {
			for i := range len(s) {
				if s[i] >= utf8.RuneSelf {
					return append(dst[:len(dst)-i], caser.String(s)...)
				}
				dst = append(dst, ascii[s[i]])
			}
			return dst
		})
	}
}

func bindTrim(trim func(s, characters string) string) builder {
	return func(b *binder, args []*node) *node {
		return map2(b, stringType, args[0], b.orDefault(args, 1, " "), func(s, characters string) (string, error) {
			return trim(s, characters), nil
		})
	}
}

func bindSubstring(b *binder, args []*node) *node {
	return map3(b, stringType, args[0], args[1], b.orDefault(args, 2, int64(math.MaxInt64)), func(s string, from, n int64) (string, error) {
		if n < 0 {
			return "", errNull
		}
		if from < 0 {
			if from += length(s) + 1; from < 1 {
				return "", nil
			}
		}
		s = s[skip(s, from-1):]
		return s[:skip(s, n)], nil
	})
}

func bindPad(left bool) builder {
	return func(b *binder, args []*node) *node {
		text := b.text
		return map3(b, stringType, args[0], args[1], args[2], func(s string, n int64, pad string) (string, error) {
			switch {
			case n < 0 || pad == "":
				return "", errNull
			case n > maxGrownText:
				return "", errTooLong
			}
			missing := n - length(s)
			if missing <= 0 {
				return s[:skip(s, n)], nil
			}
			dst, each := text.spare(), length(pad)
			if !left {
				dst = append(dst, s...)
			}
			for ; missing > 0; missing -= each {
				dst = append(dst, pad[:skip(pad, missing)]...)
			}
			if left {
				dst = append(dst, s...)
			}
			return text.keep(dst), nil
		})
	}
}

func bindRepeat(b *binder, args []*node) *node {
	text := b.text
	return map2(b, stringType, args[0], args[1], func(s string, n int64) (string, error) {
		switch {
		case s == "":
			return "", nil
		case n > int64(maxGrownText/len(s)):
			return "", errTooLong
		}
		dst := text.spare()
		for range n {
			dst = append(dst, s...)
		}
		return text.keep(dst), nil
	})
}

func appendReversed(dst []byte, s string) []byte {
	for s != "" {
		_, size := utf8.DecodeLastRuneInString(s)
		dst, s = append(dst, s[len(s)-size:]...), s[:len(s)-size]
	}
	return dst
}

func bindReplace(b *binder, args []*node) *node {
	text := b.text
	return map3(b, stringType, args[0], args[1], args[2], func(s, old, with string) (string, error) {
		n := strings.Count(s, old)
		switch {
		case n == 0:
			return s, nil
		case int64(n)*int64(len(with)-len(old)) > maxGrownText:
			return "", errTooLong
		}
		dst := text.spare()
		for k := range n {
			at := strings.Index(s, old)
			if old == "" && k > 0 { // it matches round every character
				at = skip(s, 1)
			}
			dst, s = append(append(dst, s[:at]...), with...), s[at+len(old):]
		}
		return text.keep(append(dst, s...)), nil
	})
}

func bindLocate(b *binder, args []*node) *node {
	return map3(b, intType, args[0], args[1], b.orDefault(args, 2, 1), func(part, s string, from int64) (int64, error) {
		return locate(part, s, max(from, 1)), nil
	})
}

func locate(part, s string, from int64) int64 {
	if part == "" { // wherever the search starts, as in Flink
		return 1
	}
	start := skip(s, from-1)
	if at := strings.Index(s[start:], part); at >= 0 {
		return length(s[:start+at]) + 1
	}
	return 0
}

func bindSplitIndex(b *binder, args []*node) *node {
	return map3(b, stringType, args[0], args[1], args[2], func(s, separator string, index int64) (string, error) {
		if s == "" { // it has no pieces, as in Flink
			return "", errNull
		}
		for piece := range strings.SplitSeq(s, separator) {
			if index--; index == -1 {
				return piece, nil
			}
		}
		return "", errNull
	})
}

func bindSplit(b *binder, args []*node) *node {
	return b.construct(catalog.ArrayOf(stringType), args, func(dst *column.Builder, rows []int32, in []*vector) error {
		for _, i := range rows {
			if anyNull(in, i) {
				dst.AppendNull()
				continue
			}
			for piece := range strings.SplitSeq(values[string](in[0])[i], values[string](in[1])[i]) {
				dst.Children[0].AppendString(piece)
			}
			dst.EndList()
		}
		return nil
	})
}

func anyNull(in []*vector, row int32) bool {
	return slices.ContainsFunc(in, func(v *vector) bool { return v.null[row] })
}

func bindHash(newHash func() hash.Hash) builder {
	return func(b *binder, args []*node) *node {
		h, sum := newHash(), make([]byte, 0, sha512.Size)
		return spell(b, args[0], func(dst []byte, s string) []byte {
			h.Reset()
			h.Write(nocopy.StringBytes(s))
			return hex.AppendEncode(dst, h.Sum(sum))
		})
	}
}

func bindBase64(b *binder, args []*node) *node {
	return spell(b, args[0], func(dst []byte, s string) []byte { return base64.StdEncoding.AppendEncode(dst, nocopy.StringBytes(s)) })
}

func bindUUID(b *binder, _ []*node) *node {
	text, id := b.text, make([]byte, 16)
	return b.volatile(stringType, func(_ *frame, rows []int32, out *vector) error {
		for _, i := range rows {
			rand.Read(id)
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4
			dst := hex.AppendEncode(text.spare(), id[:4])
			for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
				dst = hex.AppendEncode(append(dst, '-'), group)
			}
			values[string](out)[i] = text.keep(dst)
		}
		return nil
	})
}
