package partition_test

import (
	"strings"
	"testing"

	"github.com/hivepipe/hivepipe/partition"
)

func TestPatternSpan(t *testing.T) {
	for _, c := range []struct{ template, formatter, keys, values, start, end string }{
		{"$dt $hr:00:00", "", "dt,hr", "2024-03-01,09", "2024-03-01 09:00:00", "2024-03-01 10:00:00"},
		{"$DT $Hr:00:00", "", "dt,hr", "20240301,9", "2024-03-01 09:00:00", "2024-03-01 10:00:00"},
		{"$dt $hr:00:00", "", "dt,hr", "2024-03-01,24", "2024-03-02 00:00:00", "2024-03-02 01:00:00"},
		{"$dt $hr:$h:00", "", "h,hr,dt", "30,09,2024-03-01", "2024-03-01 09:30:00", "2024-03-01 09:31:00"},
		{"$dt 00:00:00", "", "dt", "2024-2-29", "2024-02-29 00:00:00", "2024-03-01 00:00:00"},
		{"$dtT$hr", "", "dt,hr", "2024-03-01,23", "2024-03-01 23:00:00", "2024-03-02 00:00:00"},
		{"$y-$m-01", "", "y,m", "2024,12", "2024-12-01 00:00:00", "2025-01-01 00:00:00"},
		{"$y-01-01", "", "y", "2024", "2024-01-01 00:00:00", "2025-01-01 00:00:00"},
		{"", "", "dt,country", "20240101,de", "2024-01-01 00:00:00", "2024-01-02 00:00:00"},
		{"", "", "dt", "2024010110", "2024-01-01 10:00:00", "2024-01-01 11:00:00"},
		{"", "", "dt", "202401011030", "2024-01-01 10:30:00", "2024-01-01 10:31:00"},
		{"", "", "dt", "2024-01-01 10", "2024-01-01 10:00:00", "2024-01-01 11:00:00"},
		{"", "", "dt", "2024-01-01-10", "2024-01-01 10:00:00", "2024-01-01 11:00:00"},
		{"", "", "dt", "2024/01/31", "2024-01-31 00:00:00", "2024-02-01 00:00:00"},
		{"", "", "dt", "2024-02", "2024-02-01 00:00:00", "2024-03-01 00:00:00"},
		{"", "", "dt", "9999-12-31", "9999-12-31 00:00:00", "10000-01-01 00:00:00"},
		{"$d$h00", "yyyyMMddHHmm", "d,h", "20240301,09", "2024-03-01 09:00:00", "2024-03-01 10:00:00"},
		{"", "dd.MM.yy", "d", "01.03.24", "2024-03-01 00:00:00", "2024-03-02 00:00:00"},
		{"", "yyyy'Q'Q", "q", "2024Q2", "2024-04-01 00:00:00", "2024-07-01 00:00:00"},
	} {
		p := partition.Pattern{Template: c.template, Formatter: c.formatter}
		keys := strings.Split(c.keys, ",")
		span, err := p.Span(keys, strings.Split(c.values, ","))
		if err != nil || p.Validate(keys) != nil || span.Start.String() != c.start || span.End.String() != c.end {
			t.Errorf("%+v on %s = %v, %v; want %s to %s", p, c.values, span, err, c.start, c.end)
		}
	}
}

func TestPatternRefusesValuesThatAreNoTime(t *testing.T) {
	for _, value := range []string{
		"19", "2024", "240301", "24-03-01", "", "__HIVE_DEFAULT_PARTITION__", "2023-02-29", "2024-13-01",
		"2024-03-01 25", "1709251200", "2024-03-01x", "2024-03-011", "202403011",
	} {
		if span, err := (partition.Pattern{}).Span([]string{"dt"}, []string{value}); err == nil || !strings.Contains(err.Error(), value) {
			t.Errorf("%q = %v, %v; want an error that names it", value, span, err)
		}
	}
	if span, err := (partition.Pattern{Formatter: "HH"}).Span([]string{"hr"}, []string{"09"}); err == nil {
		t.Errorf("an hour alone = %v", span)
	}
}

func TestPatternValidate(t *testing.T) {
	for want, p := range map[string]partition.Pattern{
		`no key at "$hour:00"; the keys are dt, hr`: {Template: "$dt $hour:00"},
		"names no key":     {Template: "dt"},
		"unknown letter T": {Formatter: "yyyy-MM-ddTHH"},
	} {
		if err := p.Validate([]string{"dt", "hr"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", p, err, want)
		}
	}
}
