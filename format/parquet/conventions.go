package parquet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	meta "github.com/xitongsys/parquet-go/parquet"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/calendar"
	"github.com/hivepipe/hivepipe/internal/options"
)

// clock turns the seconds that a file stores into Hive's wall clock.
type clock struct {
	zone *shifter // nil if there is nothing to shift
	// legacy marks a writer built on java.sql.Timestamp, whose calendar is
	// Julian before October 1582 and whose zones have no history before 1900.
	legacy bool
}

func (c clock) wall(stored int64) int64 {
	if !c.legacy || stored >= calendar.Year1900 {
		if c.zone == nil {
			return stored
		}
		return c.zone.toWall(stored)
	}
	if c.zone != nil {
		stored += calendar.LegacyOffsetAt(c.zone.zone, stored).Seconds
	}
	return calendar.WallFromHybrid(stored)
}

// byJava reports whether parquet-mr itself wrote the file, for a schema of this name.
func (in *input) byJava(schemaName string) bool {
	writer, _, _ := strings.Cut(in.footer.GetCreatedBy(), " ")
	return writer == javaWriter && in.root.element.Name == schemaName
}

// sparkLegacy reports whether Spark wrote the file in the hybrid calendar:
// before the version that changed over, or when told to.
func (in *input) sparkLegacy(changed, flag string) bool {
	const prefix = "org.apache.spark."
	version, _ := in.property(prefix + "version")
	_, flagged := in.property(prefix + flag)
	_, bySpark := in.property(prefix + "sql.parquet.row.metadata")
	return flagged || bySpark && in.byJava("spark_schema") && version < changed
}

// hybridDates reports whether dates before 1582 are counted in the Julian calendar.
func (in *input) hybridDates() bool {
	if proleptic, ok := in.property(prolepticKey); ok {
		return strings.EqualFold(proleptic, "false")
	}
	return in.oldHive() || in.sparkLegacy("3.0", "legacyDateTime")
}

func (in *input) oldHive() bool {
	_, zoned := in.property(zoneKey)
	return !zoned && in.byJava("hive_schema")
}

// int96Instants reports whether INT96 values are instants, and not wall clocks.
func (in *input) int96Instants() bool { return strings.HasPrefix(in.footer.GetCreatedBy(), javaWriter) }

// zoned reports whether the digits of any timestamp depend on a zone.
func (in *input) zoned() bool {
	return slices.ContainsFunc(in.leaves, func(f *field) bool {
		if f.element.GetType() == meta.Type_INT96 {
			return in.int96Instants()
		}
		return f.typ.Kind == catalog.Timestamp && logicalType(f.element).TIMESTAMP.IsAdjustedToUTC
	})
}

// int96Clock shows instants in the writer's zone, or else in the given one.
func (in *input) int96Clock(zone *time.Location) (c clock, err error) {
	if !in.int96Instants() {
		return c, nil
	}
	if name, ok := in.property(zoneKey); ok {
		if zone, err = options.ParseZone(name); err != nil {
			return c, fmt.Errorf("%s: %w", zoneKey, err)
		}
	}
	legacy := in.byJava("hive_schema") || in.byJava("flink_schema") || in.sparkLegacy("3.1", "legacyINT96")
	return clock{zone: newShifter(zone), legacy: legacy}, nil
}

// int64Clock shows instants in the given zone.
func (in *input) int64Clock(t *meta.TimestampType, zone *time.Location) clock {
	if !t.IsAdjustedToUTC {
		return clock{}
	}
	return clock{zone: newShifter(zone), legacy: in.sparkLegacy("3.0", "legacyDateTime")}
}
