package hadoopconf

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFiles ends a cycle of includes.
const maxFiles = 100

type loader struct {
	read   func(path string) ([]byte, error)
	values Conf
	final  map[string]bool
	files  int
}

func newLoader(read func(string) ([]byte, error)) *loader {
	return &loader{read: read, values: Conf{}, final: map[string]bool{}}
}

// element is any element of a site file. A property's parts may be elements or attributes.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     *string   `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr *string   `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Fallback  *element  `xml:"fallback"`
	Children  []element `xml:",any"`
}

func (l *loader) load(path string) error {
	if l.files++; l.files > maxFiles {
		return fmt.Errorf("%s: more than %d files are included", path, maxFiles)
	}
	data, err := l.read(path)
	if err != nil {
		return err
	}
	root, err := parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return l.apply(path, root)
}

var (
	declaration = regexp.MustCompile(`^\s*<\?xml\s[^>]*\?>`)
	encoding    = regexp.MustCompile(`encoding\s*=\s*["']([^"']+)`)
)

func parse(data []byte) (root element, err error) {
	// A byte order mark decides the encoding, and then the declaration does.
	var charset transform.Transformer = unicode.UTF8.NewDecoder()
	if m := encoding.FindSubmatch(declaration.Find(data)); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		named, err := htmlindex.Get(string(m[1]))
		if err != nil {
			return root, fmt.Errorf("encoding %s: %w", m[1], err)
		}
		charset = named.NewDecoder()
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(charset), data); err != nil {
		return root, err
	}
	// Go's decoder refuses a declaration of XML 1.1, which some tools write. Its lines still count.
	head := declaration.Find(data)
	data = append(bytes.Repeat([]byte("\n"), bytes.Count(head, []byte("\n"))), data[len(head):]...)

	decoder := xml.NewDecoder(bytes.NewReader(data))
	err = decoder.Decode(&root)
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && strings.Contains(syntax.Msg, "entity") {
		syntax.Msg = `write "&" as "&amp;"` // the message quotes the value, which may be a password
	}
	switch {
	case errors.Is(err, io.EOF):
		return root, nil // an empty file
	case err != nil:
		return root, err
	case root.XMLName.Local != "configuration" && root.XMLName.Local != "property":
		return root, fmt.Errorf("the top element is <%s>, not <configuration>", root.XMLName.Local)
	case !errors.Is(decoder.Decode(new(element)), io.EOF):
		return root, fmt.Errorf("there is more after </%s>", root.XMLName.Local)
	}
	return root, nil
}

func (l *loader) apply(path string, e element) error {
	switch e.XMLName.Local {
	case "property":
		name, value := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
		if name == "" || l.final[name] {
			return nil
		}
		if value != nil && *value != "" { // in Hadoop an empty value overrides nothing
			l.values[name] = strings.TrimSpace(*value)
		}
		l.final[name] = strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"
	case "include":
		target := strings.TrimPrefix(strings.TrimPrefix(e.Href, "file://"), "file:")
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		err := l.load(target)
		if errors.Is(err, fs.ErrNotExist) && e.Fallback != nil {
			return l.apply(path, *e.Fallback)
		}
		return err
	case "configuration", "fallback":
		for _, child := range e.Children {
			if err := l.apply(path, child); err != nil {
				return err
			}
		}
	}
	return nil
}
