package catalog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hivepipe/hivepipe/catalog"
)

// stored makes a table from lines of key=value.
func stored(lines string) catalog.Table {
	t := catalog.Table{Database: "db", Name: "t", Properties: map[string]string{}}
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		t.Properties[key] = value
	}
	return t
}

const currentLayout = `
	flink.connector=kafka
	flink.topic=clicks
	flink.comment=点击
	flink.schema.0.name=userId
	flink.schema.0.data-type=BIGINT NOT NULL
	flink.schema.0.comment=who
	flink.schema.1.name=ts
	flink.schema.1.data-type=TIMESTAMP(3)
	flink.schema.1.metadata=timestamp
	flink.schema.1.virtual=false
	flink.schema.2.name=seen
	flink.schema.2.data-type=TIMESTAMP_LTZ(3) NOT NULL
	flink.schema.2.expr=PROCTIME()
	flink.schema.watermark.0.rowtime=ts
	flink.schema.watermark.0.strategy.expr=ts - INTERVAL '5' SECOND
	flink.schema.watermark.0.strategy.data-type=TIMESTAMP(3)
	flink.schema.primary-key.name=PK_userId
	flink.schema.primary-key.columns=userId
	flink.partition.keys.0.name=userId
`

func clicks() catalog.Generic {
	return catalog.Generic{
		Database: "db", Name: "t", Comment: "点击",
		Columns: []catalog.GenericColumn{
			{Name: "userId", Type: "BIGINT NOT NULL", Comment: "who"},
			{Name: "ts", Type: "TIMESTAMP(3)", Metadata: "timestamp"},
			{Name: "seen", Type: "TIMESTAMP_LTZ(3) NOT NULL", Expr: "PROCTIME()"},
		},
		Watermark:  catalog.Watermark{Column: "ts", Expr: "ts - INTERVAL '5' SECOND", Type: "TIMESTAMP(3)"},
		PrimaryKey: []string{"userId"}, PrimaryKeyName: "PK_userId", PartitionKeys: []string{"userId"},
		Options: map[string]string{"connector": "kafka", "topic": "clicks"},
	}
}

func TestGenericIsWrittenAsFlinkReadsIt(t *testing.T) {
	g := clicks()
	g.Watermark.Column, g.Watermark.Type, g.PrimaryKey, g.PrimaryKeyName = "TS", "", []string{"USERID"}, ""
	got, err := g.Table()
	if diff := cmp.Diff(stored(currentLayout+"is_generic=true"), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if physical, err := g.Physical(); err != nil || physical.String() != "userId bigint" {
		t.Errorf("got the physical columns %v, %v", physical, err)
	}
}

func TestGenericIsReadFromEveryEra(t *testing.T) {
	legacy := catalog.Generic{
		Database: "db", Name: "t", Columns: []catalog.GenericColumn{{Name: "url", Type: "VARCHAR(2147483647)"}},
		Options: map[string]string{"connector.type": "kafka"},
	}
	hiveColumns := stored("flink.is_generic=true\nflink.connector.type=kafka")
	hiveColumns.Columns = catalog.MustParseSchema("url string")
	for era, test := range map[string]struct {
		table catalog.Table
		want  catalog.Generic
	}{
		"1.9": {hiveColumns, legacy},
		"1.10": {stored(`is_generic=true
			flink.connector.type=kafka
			flink.generic.table.schema.0.name=url
			flink.generic.table.schema.0.data-type=VARCHAR(2147483647)`), legacy},
		"1.11": {stored(currentLayout + "is_generic=true"), clicks()},
		"1.13": {stored(currentLayout + "transient_lastDdlTime=1700000000"), clicks()},
	} {
		got, err := test.table.Generic()
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Error(era, err, diff)
		}
	}
	if _, err := stored(currentLayout + "flink.schema.4.name=after_a_gap").Generic(); err == nil || !strings.Contains(err.Error(), "no column 3") {
		t.Errorf("got %v", err)
	}
}

func TestGenericListsEveryFault(t *testing.T) {
	g := clicks()
	g.Columns = append(g.Columns, g.Columns[0], catalog.GenericColumn{Name: "untyped"})
	g.Watermark, g.Options["schema.0.name"] = catalog.Watermark{Column: "nowhere"}, "x"
	_, err := g.Table()
	for _, want := range []string{"userId occurs twice", "untyped has no type", `no column "nowhere"`, "no expression", "option schema.0.name"} {
		if !errors.Is(err, catalog.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
