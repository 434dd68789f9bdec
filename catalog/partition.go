package catalog

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hivepipe/hivepipe/internal/hivepath"
)

// Limits on a partition's name, in bytes.
const (
	maxDirectoryName = 255 // of local file systems and HDFS
	maxPartitionName = 767 // of the metastore's database
)

// PartitionName returns the name of the partition with these values, such as
// "dt=2024-03-01/hr=09", which is also its usual path below the table. The
// error wraps [ErrInvalid] if no catalog could hold such a partition.
func (t Table) PartitionName(values ...string) (string, error) {
	fail := func(format string, args ...any) (string, error) {
		return "", fmt.Errorf("%w partition %.80q of %s: %s", ErrInvalid, values, t.FullName(), fmt.Sprintf(format, args...))
	}
	keys := t.PartitionKeys.Names()
	if len(keys) == 0 {
		return fail("the table is not partitioned")
	}
	if len(values) != len(keys) {
		return fail("want a value for each of %s", strings.Join(keys, ", "))
	}
	name := hivepath.Join(keys, values)
	for i, directory := range strings.Split(name, "/") {
		if !utf8.ValidString(values[i]) || strings.ContainsRune(values[i], 0) {
			return fail("the value of %s is not UTF-8 text", keys[i])
		}
		if len(directory) > maxDirectoryName {
			return fail("the directory name for %s is longer than %d bytes", keys[i], maxDirectoryName)
		}
	}
	if len(name) > maxPartitionName {
		return fail("its name is longer than %d bytes", maxPartitionName)
	}
	return name, nil
}
