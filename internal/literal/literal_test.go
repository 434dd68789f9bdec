package literal_test

import (
	"math"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/literal"
	"github.com/hivepipe/hivepipe/internal/options"
)

func typeOf(t *testing.T, text string) catalog.Type {
	schema, err := catalog.ParseSchema("c " + text)
	if err != nil {
		t.Fatal(err)
	}
	return schema[0].Type
}

func TestTextIsReadAndPrintedBack(t *testing.T) {
	// A result that starts with ! is part of the error.
	for name, cases := range map[string]map[string]string{
		"boolean": {" TRUE ": "true", "0": "false", "Yes": "true", "2": "!not a valid boolean", "": "!not a valid"},
		"tinyint": {"-128": "-128", "128": "!out of range", "+007": "7"},
		"bigint": {
			"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
			"9223372036854775808": "!out of range", "12.0": "12", "1.2e1": "12", "1.9": "!fraction", "1e-9": "!fraction",
			"0e99999999999999999999": "0", "1e99999999999999999999": "!out of range", "-": "!not a valid", "1 2": "!not a valid",
		},
		"float": {"0.1": "0.1", "1e39": "!out of range", "16777217": "1.6777216E7"},
		"double": {
			"1": "1.0", "1e7": "1.0E7", "-1.25e-4": "-1.25E-4", "0.001": "0.001", "-0": "-0.0", "nan": "NaN",
			"-Infinity": "-Infinity", "0x10p1": "!not a valid", "1_0": "!not a valid",
		},
		"decimal(5,2)":   {"1.005": "1.01", "-1.005": "-1.01", "999.995": "!out of range", ".5": "0.50", "-0.004": "0.00", "5e-3": "0.01", "1e3": "!out of range"},
		"decimal(38,38)": {"-0." + strings.Repeat("9", 38): "-0." + strings.Repeat("9", 38)},
		"varchar(2)":     {"北京": "北京", "北京市": "!too long", "a   ": "a ", "\xff": "!not UTF-8"},
		"char(2)":        {" a  ": " a"},
		"date": {
			"2024-02-29": "2024-02-29", "2023-02-29": "!no such day", "2024/3/1": "2024-03-01", "20241231": "2024-12-31",
			"0001-01-01": "0001-01-01", "0000-00-00": "!no such day", "01/03/2024": "!year must come first", "2024-12-32": "!no such day",
			"1969-12-31 23:59:59": "1969-12-31", "1 mar 2024": "2024-03-01", "2024年3月1日": "2024-03-01", "2024-03-011": "!not a valid",
			"2024-03-01+14:00": "!not a valid",
		},
		"timestamp": {
			"2024-03-01T16:30:00.120":                 "2024-03-01 16:30:00.12",
			"9999-12-31 23:59:59.9999999999":          "9999-12-31 23:59:59.999999999",
			"2024-03-01":                              "2024-03-01 00:00:00",
			"2024-3-1  4:05 pm":                       "2024-03-01 16:05:00",
			"2024-03-01 16:30:00,5":                   "2024-03-01 16:30:00.5",
			"20240301t163000z":                        "2024-03-02 00:30:00",
			"2024-03-01T16:30:00-0530":                "2024-03-02 06:00:00",
			"2024-03-01 16:30:00 +0100 CET":           "2024-03-01 23:30:00",
			"2024-03-01T16:30:00+01:00[Europe/Paris]": "2024-03-01 23:30:00",
			"Fri, 01 Mar 2024 16:30:00 GMT":           "2024-03-02 00:30:00",
			"2024-03-01 16:30:00 CST":                 "!offset such as",
			"2024-03-01 24:00:00":                     "!a time looks like",
			"2024-03-01 16:60:00":                     "!a time looks like",
			"9999-12-31T23:00:00Z":                    "!out of range",
			"1709310600000":                           "2024-03-02 00:30:00",
			"-1.5":                                    "1970-01-01 07:59:59.9985",
			"999999999999999999":                      "!out of range",
		},
	} {
		typ := typeOf(t, name)
		p := literal.Parser{Zone: time.FixedZone("", 8*3600), EpochUnit: time.Millisecond}
		for text, want := range cases {
			b := column.NewBuilder(nil, typ)
			err := p.Into(b, []byte(text))
			arr := b.NewArray()
			if cause, bad := strings.CutPrefix(want, "!"); bad || err != nil {
				if !bad || err == nil || !strings.Contains(err.Error(), cause) || arr.Len() > 0 {
					t.Errorf("%s %q: got %v, %v, want %s", name, text, arr, err, want)
				}
			} else if got := string(literal.Append(nil, typ, arr, 0)); got != want {
				t.Errorf("%s %q: got %s, want %s", name, text, got, want)
			}
			arr.Release()
		}
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	zone, err := options.ParseZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	p := literal.Parser{Zone: zone}
	rapid.Check(t, func(t *rapid.T) {
		sec := rapid.Int64Range((literal.MinDate+2)*86400, (literal.MaxDate-400)*86400).Draw(t, "sec")
		for step := range int64(40) {
			at := time.Unix(sec+step*777777, step*1e6).In(time.FixedZone("", int(step-20)*1800))
			text := at.Format(time.RFC3339Nano)
			got, zoned, err := p.Timestamp([]byte(text))
			if want := catalog.DateTimeOf(at.In(zone)); got != want || !zoned || err != nil {
				t.Fatalf("%s: got %v, %v, want %v", text, got, err, want)
			}
			if spelled := string(literal.AppendTimestamp(nil, got)); spelled != got.String() {
				t.Fatalf("got %s, want %s", spelled, got)
			}
		}
	})
}

func TestNestedValuesPrintAsJSON(t *testing.T) {
	typ := typeOf(t, "struct<m:map<int,array<double>>,u:uniontype<int,string>,b:binary,t:timestamp>")
	b := column.NewBuilder(nil, typ)
	b.AppendValue([]any{
		[]column.Entry{{Key: 1, Value: []any{math.NaN(), nil, 2.0}}, {Key: 2, Value: []any{}}},
		[]any{1, nil, "\"\x01\xff"}, []byte("hi"), catalog.DateTime{},
	})
	arr := b.NewArray()
	defer arr.Release()
	want := `{"m":{"1":["NaN",null,2.0],"2":[]},"u":{"1":"\"\u0001�"},"b":"aGk=","t":"1970-01-01 00:00:00"}`
	if got := string(literal.Append(nil, typ, arr, 0)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzDecimal(f *testing.F) {
	f.Add("-12345678901234567890.12345e3", uint8(37), uint8(1))
	f.Add("0.0995", uint8(2), uint8(3))
	plain := regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	f.Fuzz(func(t *testing.T, text string, p, s uint8) {
		precision := int(p)%38 + 1
		scale := int(s) % (precision + 1)
		got, err := literal.ParseDecimal([]byte(text), precision, scale)
		if !plain.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		want := exact.FloatString(scale)
		if strings.Trim(want, "-0.") == "" {
			want = strings.TrimPrefix(want, "-")
		}
		fits := len(strings.TrimLeft(strings.Replace(want, ".", "", 1), "-0")) <= precision
		if spelled := string(literal.AppendDecimal(nil, got, scale)); fits != (err == nil) || fits && spelled != want {
			t.Errorf("%s as decimal(%d,%d): got %s, %v, want %s", text, precision, scale, spelled, err, want)
		}
	})
}

func FuzzTimestamp(f *testing.F) {
	f.Add("2024-03-01T16:30:00.5+08:00")
	f.Add("Mar 1, 2024 4:30 PM")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := literal.ParseTimestamp([]byte(text))
		if err != nil {
			return
		}
		if again, err := literal.ParseTimestamp(literal.AppendTimestamp(nil, got)); again != got || err != nil {
			t.Errorf("%q: read as %v, and back as %v, %v", text, got, again, err)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && got != catalog.DateTimeOf(want.UTC()) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	})
}
