// Package hivepath spells partition directories as Hive does. It lies below
// both catalog and partition, which exports it.
package hivepath

import (
	"fmt"
	"strconv"
	"strings"
)

// Default is the value that stands for NULL and for the empty string.
const Default = "__HIVE_DEFAULT_PARTITION__"

// Escape returns s as it appears in a directory name.
func Escape(s string) string {
	var b strings.Builder
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// Unescape reverses Escape. A malformed escape stands for itself.
func Unescape(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if c, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				b.WriteByte(byte(c))
				i += 2
				continue
			}
		}
		b.WriteByte(s[i])
	}
	return b.String()
}

// Join returns the relative path of a partition, such as "dt=2024-03-01/hr=09".
// It is also the partition's name in the metastore. There is a key for each value.
func Join(keys, values []string) string {
	segments := make([]string, len(values))
	for i, v := range values {
		if v == "" {
			v = Default
		}
		segments[i] = Escape(strings.ToLower(keys[i])) + "=" + Escape(v)
	}
	return strings.Join(segments, "/")
}

// Split reverses Join.
func Split(path string) (keys, values []string, err error) {
	if path == "" {
		return nil, nil, nil
	}
	for segment := range strings.SplitSeq(path, "/") {
		k, v, ok := strings.Cut(segment, "=")
		if !ok || k == "" {
			return nil, nil, fmt.Errorf("partition path %q: %q is not key=value", path, segment)
		}
		keys, values = append(keys, Unescape(k)), append(values, Unescape(v))
	}
	return keys, values, nil
}
