package javatime

import (
	"strings"
	"testing"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/literal"
)

func TestFormat(t *testing.T) {
	at := time.Date(2024, 12, 29, 0, 5, 9, 12345678, time.FixedZone("IST", 19800))
	for _, c := range []struct {
		pattern string
		dialect Dialect
		want    string
		finest  Unit
	}{
		{"yyyy-MM-dd", Modern, "2024-12-29", Day},
		{"yy uuuuu Q QQQ MMM MMMM", Modern, "24 02024 4 Q4 Dec December", Month},
		{"YYYY-ww", Modern, "2025-01", Week},
		{"D E EEEE u", Legacy, "364 Sun Sunday 7", Day},
		{"H k K hh a", Modern, "0 24 0 12 AM", Hour},
		{"'o''clock' '' yyyy年[mm]", Modern, "o'clock ' 2024年05", Minute},
		{"s.S", Modern, "9.0", Millisecond},
		{"s.S [SSSS]", Legacy, "9.12 [0012]", Millisecond},
		{"SSSSSS", Modern, "012345", Nanosecond},
		{"X XXX Z z", Modern, "+0530 +05:30 +0530 IST", Second},
	} {
		p := MustCompile(c.pattern, c.dialect)
		if got := string(p.Append(nil, at)); got != c.want || p.Finest() != c.finest {
			t.Errorf("%s = %s by the %s, want %s by the %s", p, got, p.Finest(), c.want, c.finest)
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		pattern    string
		dialect    Dialect
		text, want string // want is empty if the text is refused
	}{
		{"yyyyMMddHHmmssSSS", Modern, "20240301090507123", "2024-03-01 09:05:07.123"},
		{"yyyyMMdd", Modern, "2024031", ""},
		{"d MMM yy h:mm a", Modern, " 1 MARCH 24 12:05 am\r\n", "2024-03-01 00:05:00"},
		{"yyyy-MM-dd[ HH:mm]", Modern, "2024-3-1", "2024-03-01 00:00:00"},
		{"yyyy-MM-dd", Modern, "2024-02-30", ""},
		{"yyyy-MM-dd", Modern, "2024-03-01 09", ""},
		{"yyyy-MM-dd", Modern, "0000-03-01", ""},
		{"yyyy-MM-dd", Legacy, "2024-02-30 09", "2024-03-01 00:00:00"},
		{"yyyy-MM-dd", Legacy, "2024-02-301", ""},
		{"yyyy年M月", Modern, "2024年3月", "2024-03-01 00:00:00"},
		{"yyyy-DDD", Modern, "2024-366", "2024-12-31 00:00:00"},
		{"YYYY-ww", Modern, "2025-01", "2024-12-29 00:00:00"},
		{"ss.S", Legacy, "01.5", "1970-01-01 00:00:01.005"},
		{"HH:mmXXX", Modern, "09:00+05:30", "1970-01-01 03:30:00"},
		{"HH z", Modern, "09 GMT", "1970-01-01 09:00:00"},
	} {
		got := ""
		if parsed, ok := MustCompile(c.pattern, c.dialect).Parse(c.text); ok {
			got = catalog.DateTimeOf(parsed.Instant(time.UTC)).String()
		}
		if got != c.want {
			t.Errorf("%q as %s = %q, want %q", c.text, c.pattern, got, c.want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, pattern := range []string{"yyyy'T", "HH]", "jj", "SSSSSSSSSS", strings.Repeat("[", 1000)} {
		if _, err := Compile(pattern, Modern); err == nil {
			t.Errorf("%.20s was accepted", pattern)
		}
	}
}

// Fuzz checks that a pattern formats the start of its finest unit as it does
// any time in it, which is what callers that cache rely on.
func Fuzz(f *testing.F) {
	f.Add("yyyy-MM-dd[ HH]", "2024-03-01 09", int64(1709310600), false)
	f.Add("YYww a X", "2401 PM -08", int64(-1), true)
	f.Fuzz(func(t *testing.T, pattern, text string, seconds int64, legacy bool) {
		p, err := Compile(pattern, map[bool]Dialect{true: Legacy}[legacy])
		at := catalog.DateTime{Sec: seconds, Nsec: 123456789}
		if err != nil || !literal.InRange(at) {
			return
		}
		if parsed, ok := p.Parse(text); ok && !literal.InRange(parsed.Clock) {
			t.Errorf("%q as %s = %s", text, p, parsed.Clock)
		}
		start := min(p.Finest(), Day).Floor(at)
		if got, want := p.Append(nil, start.UTC()), p.Append(nil, at.UTC()); string(got) != string(want) {
			t.Errorf("%s gives %s and %s within one %s", p, got, want, p.Finest())
		}
	})
}
