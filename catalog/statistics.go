package catalog

import (
	"maps"
	"strings"
)

// ClearStatistics removes, from the properties of a table or partition, the
// statistics that added or removed files make stale. Hive answers count(*)
// from them without opening a file, and Spark and Impala plan joins by them.
func ClearStatistics(properties map[string]string) (changed bool) {
	before := len(properties)
	maps.DeleteFunc(properties, func(key, _ string) bool {
		switch key {
		case "COLUMN_STATS_ACCURATE", "numRows", "rawDataSize", "numFiles", "numFilesErasureCoded", "totalSize":
			return true
		}
		return strings.HasPrefix(key, "spark.sql.statistics.") || strings.HasPrefix(key, "impala_intermediate_stats_")
	})
	return len(properties) != before
}
