package transform

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzJSONPath(f *testing.F) {
	f.Add(document, "$.a['b c'][3].d")
	f.Add(`[[],{"\u0061":"]"},1]`, "strict $[1].a")
	f.Fuzz(func(t *testing.T, document, text string) {
		path, err := parseJSONPath(text)
		if err != nil || !utf8.ValidString(document) {
			return
		}
		found := path.find(document)
		var want, got any
		if json.Unmarshal([]byte(document), &want) != nil {
			return
		}
		present := true
		for _, step := range path {
			if list, _ := want.([]any); step.index >= 0 && step.index < len(list) {
				want = list[step.index]
			} else if object, _ := want.(map[string]any); step.index < 0 {
				want, present = object[step.key]
			} else {
				want, present = nil, false
			}
		}
		if present != (json.Unmarshal([]byte(found), &got) == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s of %s = %s, want %v", text, document, found, want)
		}
	})
}

func FuzzLike(f *testing.F) {
	f.Add("a%b%ba", "abba")
	f.Add("%_.", "李.")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		re, err := regexp.Compile("(?s)^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)) + "$")
		if err != nil || !utf8.ValidString(s) {
			return
		}
		if match, err := compileLike(pattern, -1); err != nil || match(s) != re.MatchString(s) {
			t.Errorf("%q LIKE %q is wrong: %v", s, pattern, err)
		}
	})
}
