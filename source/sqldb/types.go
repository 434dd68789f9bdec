package sqldb

import (
	"database/sql"
	"reflect"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
)

// clock says what a time.Time from the driver stands for.
type clock uint8

const (
	wallClock clock = iota // its digits
	instant
	dateOnly
	timeOfDay
	zonedTimeOfDay
)

// layouts spell a time.Time for a column that is no timestamp.
var layouts = [...]string{
	wallClock: "2006-01-02 15:04:05.999999999", instant: "2006-01-02 15:04:05.999999999Z07:00",
	dateOnly: time.DateOnly, timeOfDay: "15:04:05.999999999", zonedTimeOfDay: "15:04:05.999999999Z07:00",
}

var clocks = map[string]clock{
	"TIMESTAMPTZ": instant, "TIMESTAMP WITH TIME ZONE": instant, "TIMESTAMP WITH LOCAL TIME ZONE": instant,
	"TIMESTAMP_TZ": instant, "TIMESTAMP_LTZ": instant, "DATETIMEOFFSET": instant,
	"DATE": dateOnly, "TIME": timeOfDay, "TIMETZ": zonedTimeOfDay,
}

// namedKinds holds the database types that a driver's Go type does not tell apart.
var namedKinds = map[string]catalog.Kind{
	"DATE": catalog.Date, "TIME": catalog.String, "TIMETZ": catalog.String,
	"TIMESTAMP": catalog.Timestamp, "DATETIME": catalog.Timestamp, "FLOAT4": catalog.Float,
	"NUMERIC": catalog.Decimal, "DECIMAL": catalog.Decimal, "NUMBER": catalog.Decimal,
	"BYTEA": catalog.Binary, "BINARY": catalog.Binary, "VARBINARY": catalog.Binary, "RAW": catalog.Binary, "IMAGE": catalog.Binary,
	"BLOB": catalog.Binary, "TINYBLOB": catalog.Binary, "MEDIUMBLOB": catalog.Binary, "LONGBLOB": catalog.Binary,
}

var goKinds = map[reflect.Kind]catalog.Kind{
	reflect.Bool: catalog.Boolean, reflect.Int8: catalog.TinyInt, reflect.Int16: catalog.SmallInt, reflect.Int32: catalog.Int,
	reflect.Int64: catalog.BigInt, reflect.Int: catalog.BigInt, reflect.Uint8: catalog.SmallInt, reflect.Uint16: catalog.Int,
	reflect.Uint32: catalog.BigInt, reflect.Float32: catalog.Float, reflect.Float64: catalog.Double,
}

// describe returns the Hive type of a column of a result.
func describe(c *sql.ColumnType) (catalog.Type, clock) {
	name, _, _ := strings.Cut(strings.ToUpper(c.DatabaseTypeName()), "(")
	goType := c.ScanType()
	switch {
	case goType == nil:
		goType = reflect.TypeFor[any]()
	case goType.Kind() == reflect.Pointer:
		goType = goType.Elem()
	case goType.Kind() == reflect.Struct && goType.PkgPath() == "database/sql":
		goType = goType.Field(0).Type // of an sql.Null
	}
	kind, named := namedKinds[name]
	switch {
	case kind == catalog.Decimal:
		if p, s, ok := c.DecimalSize(); ok && p >= 1 && p <= catalog.MaxPrecision && s >= 0 && s <= p {
			return catalog.DecimalOf(int(p), int(s)), wallClock
		}
		kind = catalog.String
	case named:
	case goType == reflect.TypeFor[time.Time]():
		kind = catalog.Timestamp
	case goType.Kind() == reflect.Uint64 || name == "UNSIGNED BIGINT":
		return catalog.DecimalOf(20, 0), wallClock
	default:
		if kind, named = goKinds[goType.Kind()]; !named {
			kind = catalog.String
		}
	}
	return kind.Type(), clocks[name]
}
