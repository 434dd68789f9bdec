package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
)

var patternFunctions = map[string]function{
	"LIKE":           {"text text text?", bindLike},
	"REGEXP":         {"text text", bindRegexp},
	"REGEXP_EXTRACT": {"text text integer?", bindRegexpExtract},
	"REGEXP_REPLACE": {"text text text", bindRegexpReplace},
	"STR_TO_MAP":     {"text text? text?", bindStrToMap},
}

func bindLike(b *binder, args []*node) *node {
	escape := rune(-1)
	if len(args) == 3 {
		text := need[string](b, args[2], "the escape character")
		if escape, _ = utf8.DecodeRuneInString(text); length(text) != 1 {
			b.fail("the escape must be one character")
		}
	}
	compile := func(pattern string) (func(string) bool, error) { return compileLike(pattern, escape) }
	return mapPrepared(b, booleanType, args[0], args[1], compile, func(match func(string) bool, s string) (bool, error) {
		return match(s), nil
	})
}

// compileLike searches for the pieces between the % signs, unless there is a _,
// which takes a regular expression.
func compileLike(pattern string, escape rune) (match func(string) bool, err error) {
	var (
		pieces           []string
		piece, re        strings.Builder
		escaped, needsRe bool
	)
	for _, r := range pattern {
		switch {
		case escaped && r != '%' && r != '_' && r != escape:
			return nil, fmt.Errorf("in pattern %q, %c cannot follow the escape character", pattern, r)
		case escaped || r != '%' && r != '_' && r != escape:
			escaped = false
			piece.WriteRune(r)
			re.WriteString(regexp.QuoteMeta(string(r)))
		case r == escape:
			escaped = true
		case r == '_':
			needsRe = true
			re.WriteString(".")
		default:
			pieces = append(pieces, piece.String())
			piece.Reset()
			re.WriteString(".*")
		}
	}
	if escaped {
		return nil, fmt.Errorf("pattern %q ends in the escape character", pattern)
	}
	if needsRe {
		compiled, err := regexp.Compile(`(?s)^` + re.String() + `$`)
		if err != nil {
			return nil, err
		}
		return compiled.MatchString, nil
	}
	last := piece.String()
	if pieces == nil {
		return func(s string) bool { return s == last }, nil
	}
	return func(s string) bool {
		s, ok := strings.CutPrefix(s, pieces[0])
		for k := 1; ok && k < len(pieces); k++ {
			_, s, ok = strings.Cut(s, pieces[k])
		}
		return ok && strings.HasSuffix(s, last)
	}, nil
}

// javaEscape matches an escape, of which only Java's \uXXXX is six bytes long.
var javaEscape = regexp.MustCompile(`\\(?:u[0-9a-fA-F]{4}|.)`)

func compileRegexp(pattern string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(javaEscape.ReplaceAllStringFunc(pattern, func(escape string) string {
		if len(escape) == len(`\u0000`) {
			return `\x{` + escape[2:] + `}`
		}
		return escape
	}))
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, without lookaround or backreferences)", err)
	}
	return re, nil
}

func bindRegexp(b *binder, args []*node) *node {
	return mapPrepared(b, booleanType, args[0], args[1], compileRegexp, func(re *regexp.Regexp, s string) (bool, error) {
		return re.MatchString(s), nil
	})
}

func bindRegexpExtract(b *binder, args []*node) *node {
	compile := prepared(b, args[1], compileRegexp)
	return map3(b, stringType, args[0], args[1], b.orDefault(args, 2, 0), func(s, pattern string, group int64) (string, error) {
		re, err := compile(pattern)
		if err != nil {
			return "", err
		}
		at := re.FindStringSubmatchIndex(s)
		if group < 0 || group >= int64(len(at)/2) || at[2*group] < 0 {
			return "", errNull
		}
		return s[at[2*group]:at[2*group+1]], nil
	})
}

func bindRegexpReplace(b *binder, args []*node) *node {
	compile := prepared(b, args[1], compileRegexp)
	return map3(b, stringType, args[0], args[1], args[2], func(s, pattern, with string) (string, error) {
		re, err := compile(pattern)
		switch {
		case err != nil:
			return "", err
		case !re.MatchString(s):
			return s, nil
		}
		if int64(len(s)+1)*int64(len(with)) > maxGrownText && len(re.FindAllStringIndex(s, -1)) > maxGrownText/len(with) {
			return "", errTooLong
		}
		return re.ReplaceAllLiteralString(s, with), nil
	})
}

// cutter returns strings.Cut for a regular expression.
func cutter(pattern string) (func(s string) (before, after string, found bool), error) {
	re, err := compileRegexp(pattern)
	if err != nil {
		return nil, err
	}
	if re.MatchString("") {
		return nil, fmt.Errorf("the delimiter %q is a regular expression, and matches empty text", pattern)
	}
	if regexp.QuoteMeta(pattern) == pattern {
		return func(s string) (string, string, bool) { return strings.Cut(s, pattern) }, nil
	}
	return func(s string) (string, string, bool) {
		if at := re.FindStringIndex(s); at != nil && at[1] > 0 {
			return s[:at[0]], s[at[1]:], true
		}
		return s, "", false
	}, nil
}

func bindStrToMap(b *binder, args []*node) *node {
	cutEntry, entryErr := cutter(need[string](b, b.orDefault(args, 1, ","), "a delimiter"))
	cutKey, keyErr := cutter(need[string](b, b.orDefault(args, 2, "="), "a delimiter"))
	b.check(errors.Join(entryErr, keyErr))
	type entry struct {
		key, value string
		hasValue   bool
	}
	var entries []entry
	index := map[string]int{}
	return b.construct(catalog.MapOf(stringType, stringType), args[:1], func(dst *column.Builder, rows []int32, in []*vector) error {
		for _, i := range rows {
			if in[0].null[i] {
				dst.AppendNull()
				continue
			}
			for rest := values[string](in[0])[i]; rest != ""; {
				var piece string
				if piece, rest, _ = cutEntry(rest); piece == "" {
					continue
				}
				var e entry
				e.key, e.value, e.hasValue = cutKey(piece)
				if at, seen := index[e.key]; seen {
					entries[at] = e
				} else {
					index[e.key], entries = len(entries), append(entries, e)
				}
			}
			for _, e := range entries {
				delete(index, e.key)
				if dst.Children[0].AppendString(e.key); e.hasValue {
					dst.Children[1].AppendString(e.value)
				} else {
					dst.Children[1].AppendNull()
				}
			}
			dst.EndList()
			entries = entries[:0]
		}
		return nil
	})
}
