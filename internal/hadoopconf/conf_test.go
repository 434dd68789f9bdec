package hadoopconf

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func property(name, value string) string {
	return "<property><name>" + name + "</name><value>" + value + "</value></property>"
}

func site(body ...string) string {
	return "<configuration>" + strings.Join(body, "\r\n") + "</configuration>"
}

// load reads a.xml and b.xml from a directory of files.
func load(t *testing.T, files map[string]string) (Conf, error) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(dir, "a.xml", "b.xml")
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	plain := site(property("k", "é&amp;"))
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + plain)
	if err != nil {
		t.Fatal(err)
	}
	const include = `<xi:include xmlns:xi="http://www.w3.org/2001/XInclude" href=`
	for name, files := range map[string]map[string]string{
		"plain":       {"a.xml": plain},
		"prologue":    {"a.xml": "\ufeff\n<?xml version='1.1'?>\n<?xml-stylesheet href='c.xsl'?><!-- x -->" + plain + "\n<!-- end -->\n"},
		"latin-1":     {"a.xml": `<?xml version="1.0" encoding="ISO-8859-1"?>` + site(property("k", "\xe9&amp;"))},
		"utf-16":      {"a.xml": wide},
		"blanks":      {"a.xml": site(property("\n k ", "\n\t<![CDATA[é&]]>\r\n "))},
		"attributes":  {"a.xml": site(`<property name="k" value="é&amp;"/>`)},
		"description": {"a.xml": site("<property><description>a <b>b</b></description><value>é&amp;</value><name>k</name></property>")},
		"commented":   {"a.xml": site(property("k", "é&amp;"), "<!--", property("k", "old"), "-->")},
		"override":    {"a.xml": site(property("k", "old")), "b.xml": plain},
		"empty value": {"a.xml": plain, "b.xml": site(property("k", ""))},
		"empty file":  {"a.xml": plain, "b.xml": "\n"},
		"final":       {"a.xml": site("<property><name>k</name><value>é&amp;</value><final>true</final></property>"), "b.xml": site(property("k", "new"))},
		"include":     {"a.xml": site(include + `"c.xml"/>`), "c.xml": plain},
		"fallback":    {"a.xml": site(include + `"c.xml"><xi:fallback>` + property("k", "é&amp;") + "</xi:fallback></xi:include>")},
	} {
		if got, err := load(t, files); err != nil || !cmp.Equal(got, Conf{"k": "é&"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestBadFilesAreNamedAndKeepTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"<configuration>\n<property>":            "line 2",
		site(property("password", "a&hunter2;")): "&amp;",
		"<html/>":                                "<html>",
		site() + property("k", "v"):              "more after",
		site(`<include href="a.xml"/>`):          "more than 100 files",
		site(`<include href="gone.xml"/>`):       "gone.xml",
	} {
		_, err := load(t, map[string]string{"a.xml": text})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ".xml") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("SET", "set")
	t.Setenv("EMPTY", "")
	for text, want := range map[string]string{
		"${a}/${a}":                        "1/1",
		"${b}":                             "<1>",
		"${nested.${a}}":                   "deep",
		"${unknown}-${a}":                  "${unknown}-1",
		"${k}x":                            "${k}x",
		"${env.SET} ${env:SET}":            "set set",
		"${env.EMPTY-d}|${env.EMPTY:-d}":   "|d",
		"${env.NOT_SET-d-e}${env.NOT_SET}": "d-e${env.NOT_SET}",
		"${system:java.io.tmpdir}":         os.TempDir(),
		"$a ${ a} ${":                      "$a ${ a} ${",
	} {
		if got := (Conf{"a": "1", "b": "<${a}>", "nested.1": "deep", "k": text}).expanded()["k"]; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestTypedValues(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "600": 10 * time.Minute, "600s": 10 * time.Minute, "5 MIN": 5 * time.Minute, "20msec": 20 * time.Millisecond,
		"1d": 24 * time.Hour, "3L": 3 * time.Second, "1month": -1, "-1": -1, "99999999999999d": -1,
	} {
		if got, err := (Conf{"k": text}).Duration("k", time.Second); got != max(want, 0) || (err != nil) != (want < 0) {
			t.Errorf("duration %q: got %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]int64{"": 0, "3": 3, "128M": 128 << 20, "m": -1, "99999999t": -1} {
		if got, err := (Conf{"k": text}).Size("k"); got != max(want, 0) || (err != nil) != (want < 0) {
			t.Errorf("size %q: got %v, %v", text, got, err)
		}
	}
	c := Conf{"list": "a,\n b,,", "on": "TRUE", "bad": "yes"}
	on, _ := c.Bool("on")
	if _, err := c.Bool("bad"); !on || err == nil || !cmp.Equal(c.List("list"), []string{"a", "b"}) || c.Get("none", "bad") != "yes" {
		t.Errorf("%q was misread", c)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(site(property("a", "${b}${a}"), property("b", "${a}${env.X:-y}"), `<include href="x"><fallback/></include>`))
	f.Add(`<?xml version="1.0" encoding="GBK"?>` + site(`<property name="k" value="v" final="true"/>`))
	f.Fuzz(func(t *testing.T, text string) {
		l := newLoader(func(path string) ([]byte, error) {
			if path != "a" {
				return nil, fs.ErrNotExist
			}
			return []byte(text), nil
		})
		if l.load("a") != nil {
			return
		}
		for key, value := range l.values.expanded() {
			if raw := l.values[key]; key == "" || !strings.Contains(raw, "${") && value != raw {
				t.Fatalf("%q: %q became %q", key, raw, value)
			}
		}
	})
}
