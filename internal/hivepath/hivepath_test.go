package hivepath

import (
	"slices"
	"strings"
	"testing"
)

func TestJoinAndSplit(t *testing.T) {
	const want = "dt=2024-03-01 09%3A00/city=北京/url=a%2Fb%3Fc%3D100%25+%0A/none=" + Default
	if got := Join([]string{"DT", "city", "url", "none", "unused"}, []string{"2024-03-01 09:00", "北京", "a/b?c=100%+\n", ""}); got != want {
		t.Errorf("Join = %q, want %q", got, want)
	}
	keys, values, err := Split("a=x%2fy/b=%zz%4/c=%41")
	if err != nil || !slices.Equal(keys, []string{"a", "b", "c"}) || !slices.Equal(values, []string{"x/y", "%zz%4", "A"}) {
		t.Errorf("Split = %q, %q, %v", keys, values, err)
	}
	for _, bad := range []string{"a", "=1", "a=1//b=2"} {
		if _, _, err := Split(bad); err == nil {
			t.Errorf("Split(%q) succeeded", bad)
		}
	}
}

func FuzzEscape(f *testing.F) {
	for _, s := range []string{"", "%2F", "../..", "a=b\x00\x7f\xff", "%"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if e := Escape(s); Unescape(e) != s || strings.ContainsAny(e, "/\\=:\x00") {
			t.Errorf("%q escapes to %q", s, e)
		}
	})
}
