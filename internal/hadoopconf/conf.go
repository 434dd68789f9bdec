// Package hadoopconf reads the site files of Hadoop and Hive.
package hadoopconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Conf holds properties, with blanks trimmed and variables expanded. The nil Conf is empty.
type Conf map[string]string

// Load reads the named files in dir. A later file overrides an earlier one,
// except where that marked a property final. A file that is not there is
// skipped, but dir must exist; if dir is empty, so is the result.
func Load(dir string, files ...string) (Conf, error) {
	if dir == "" {
		return Conf{}, nil
	}
	if info, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("configuration directory: %w", err)
	} else if !info.IsDir() {
		return nil, fmt.Errorf("configuration directory: %s is a file; name the directory that holds it", dir)
	}
	var paths []string
	for _, file := range files {
		path := filepath.Join(dir, file)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			paths = append(paths, path)
		}
	}
	return LoadFiles(paths...)
}

// LoadFiles is [Load] for files that must all exist, wherever they are.
func LoadFiles(paths ...string) (Conf, error) {
	l := newLoader(os.ReadFile)
	for _, path := range paths {
		if err := l.load(path); err != nil {
			return nil, err
		}
	}
	return l.values.expanded(), nil
}

// Find returns the path of each named file that exists, looking in dir, then
// in HADOOP_CONF_DIR, and then in HADOOP_HOME/etc/hadoop.
func Find(dir string, names ...string) (paths []string) {
	dirs := []string{dir, os.Getenv("HADOOP_CONF_DIR")}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		dirs = append(dirs, filepath.Join(home, "etc", "hadoop"))
	}
	for _, name := range names {
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); dir != "" && !errors.Is(err, fs.ErrNotExist) {
				paths = append(paths, path)
				break
			}
		}
	}
	return paths
}

// Hadoop allows as many substitutions in one value.
const maxSubstitutions = 20

var variable = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// expanded replaces variables, innermost first. One that has no value or
// refers to itself stays as written, as most properties are never asked for.
func (c Conf) expanded() Conf {
	out := make(Conf, len(c))
	for key, value := range c {
		for done, from := 0, 0; done < maxSubstitutions; {
			at := variable.FindStringIndex(value[from:])
			if at == nil {
				break
			}
			start, end := from+at[0], from+at[1]
			text, ok := c.lookUp(value[start+2 : end-1])
			if !ok || strings.Contains(text, value[start:end]) {
				from = end
				continue
			}
			value, done, from = value[:start]+text+value[end:], done+1, 0
		}
		out[key] = value
	}
	return out
}

// lookUp knows properties, the environment in Hadoop's and Hive's spellings,
// and the Java system properties that site files use.
func (c Conf) lookUp(name string) (string, bool) {
	if strings.HasPrefix(name, "env.") || strings.HasPrefix(name, "env:") {
		name, fallback, hasFallback := strings.Cut(name[len("env."):], "-")
		name, alsoIfEmpty := strings.CutSuffix(name, ":")
		if value, ok := os.LookupEnv(name); ok && (value != "" || !alsoIfEmpty) {
			return value, true
		}
		return fallback, hasFallback
	}
	switch name = strings.TrimPrefix(strings.TrimPrefix(name, "system:"), "hiveconf:"); name {
	case "user.name":
		if u, err := user.Current(); err == nil {
			return u.Username, true
		}
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "java.io.tmpdir":
		return os.TempDir(), true
	}
	value, ok := c[name]
	return value, ok
}

// Get returns the value of the first of the keys that has one.
func (c Conf) Get(keys ...string) string {
	for _, key := range keys {
		if value := c[key]; value != "" {
			return value
		}
	}
	return ""
}

// List returns the items of a comma-separated property.
func (c Conf) List(key string) []string {
	var items []string
	for item := range strings.SplitSeq(c[key], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Bool returns a property that is false unless set.
func (c Conf) Bool(key string) (bool, error) {
	switch strings.ToLower(c[key]) {
	case "true":
		return true, nil
	case "false", "":
		return false, nil
	}
	return false, fmt.Errorf("%s: %q is neither true nor false", key, c[key])
}

var duration = regexp.MustCompile(`^(\d+)\s*(?:(ns|us|ms|s|m|h|d)(?:ecs?|econds?|ins?|inutes?|ours?|ays?)?|l)?$`)

// Duration returns a property such as "600s", "5min" or a bare number of
// units. It is zero unless set.
func (c Conf) Duration(key string, unit time.Duration) (time.Duration, error) {
	if c[key] == "" {
		return 0, nil
	}
	if m := duration.FindStringSubmatch(strings.ToLower(c[key])); m != nil {
		if m[2] == "d" {
			unit = 24 * time.Hour
		} else if named, err := time.ParseDuration("1" + m[2]); err == nil {
			unit = named
		}
		if n, err := strconv.ParseInt(m[1], 10, 64); err == nil && n <= (1<<63-1)/int64(unit) {
			return time.Duration(n) * unit, nil
		}
	}
	return 0, fmt.Errorf("%s: %q is not a length of time", key, c[key])
}

// Size returns a number that may end in k, m, g or t, as "128m" does. It is zero unless set.
func (c Conf) Size(key string) (int64, error) {
	text, shift := strings.ToLower(c[key]), 0
	if text == "" {
		return 0, nil
	}
	if i := strings.IndexByte("kmgt", text[len(text)-1]); i >= 0 {
		text, shift = text[:len(text)-1], 10*(i+1)
	}
	n, err := strconv.ParseUint(text, 10, 63-shift)
	if err != nil {
		return 0, fmt.Errorf("%s: %q is not a number", key, c[key])
	}
	return int64(n) << shift, nil
}
