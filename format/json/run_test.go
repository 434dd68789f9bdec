package json_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/internal/decoding/decodingtest"
	"github.com/hivepipe/hivepipe/format/json"
)

const runColumns = `id bigint, n int, f double, s string, a_name_of_over_sixteen_bytes string, t timestamp,
	z timestamp with local time zone, b boolean, o struct<i:int,s:string,in:struct<f:double>>, a array<int>`

// spellings has, for each key, values that are good. The first few are the usual ones.
var spellings = []struct {
	key    string
	values []string
}{
	{"id", []string{"7", "12345678", "-123456789", "1234567890123456", "0", "-0", "12345678901234567", "-9223372036854775808", `"5"`, "1.0", "1e3", "null"}},
	{"n", []string{"1", "-42", "2147483647", "-2147483648", " 3", "null"}},
	{"f", []string{"1.5", "-0.25", "466.36", "3", "-0.0", "-0", "1234567.12345678", "12345678.5", "0.123456789", "1e-5", "NaN", "null"}},
	{"s", []string{`"view"`, `""`, `"checkout"`, `"exactly 16 bytes"`, `"a\"b"`, `"é"`, `"` + strings.Repeat("long ", 50) + `"`, `"},"`, "12", `{"a": 1}`, "null"}},
	{"a_name_of_over_sixteen_bytes", []string{`"x"`}},
	{"a_name_of_over_sixteen_bytez", []string{`"unknown"`, `[1,{"a":2}]`}},
	{"t", []string{`"2024-03-01T10:00:00Z"`, `"2024-03-02T10:00:00.123+08:00"`, `"2024-03-01T10:00:00.1234Z"`, `"2024-03-01T10:00:00.12Z"`, `"2024-03-01 10:00:00.999"`, `"2024-03-01"`}},
	{"z", []string{`"2024-03-01T10:00:00Z"`, `"2024-03-01 10:00:00"`}},
	{"declared", []string{"1"}},
	{"b", []string{"true", "false"}},
	{"o", []string{`{"i":1,"s":"a"}`, `{"i":1,"unknown":2}`, `{"s":"","in":{"f":1.5}}`, `{"in":null}`, `{"in":{"g":0} }`, `{}`, "null"}},
	{"a", []string{"[1,2]", "[]"}},
}

// randomMessage has one oddity in about every rarity chances.
func randomMessage(r *rand.Rand, rarity int, colon, comma string) string {
	odd := func() bool { return r.IntN(rarity) == 0 }
	var members []string
	for i, s := range spellings {
		key, value := s.key, s.values[r.IntN(min(len(s.values), 4))]
		if r.IntN(8) == 0 {
			value = s.values[r.IntN(len(s.values))]
		}
		if odd() {
			key = strings.ToUpper(key)
		}
		if odd() {
			value = []string{"01", "1.", "-", "2147483648", `"x`, "", "[", "tru", "4 ", "{}", "[]", "\"\xff\""}[r.IntN(12)]
		}
		if i == 0 || r.IntN(5) > 0 {
			members = append(members, `"`+key+`"`+colon+value)
		}
	}
	if odd() {
		members = slices.Insert(members, r.IntN(len(members)), members[r.IntN(len(members))])
	}
	msg := "{" + strings.Join(members, comma) + "}"
	if odd() {
		return []string{"", "{}", `{"other":1}`, "null", msg + msg, "[" + msg + "]", msg + "\r\n", msg[:len(msg)-1] + ",}", msg[:r.IntN(len(msg))]}[r.IntN(9)]
	}
	return msg
}

// compareRuns decodes the same messages in runs and one by one, and returns how many runs were taken.
func compareRuns(t *testing.T, f json.Format, runs [][]string) (taken int) {
	t.Helper()
	env := format.Env{Unknown: format.UnknownFields{Declared: []string{"declared"}}}
	inRuns, alone := decodingtest.New(t, f, runColumns, env), decodingtest.New(t, f, runColumns, env)
	for i, run := range runs {
		if inRuns.TryRun(run) {
			taken++
			for _, msg := range run {
				alone.Add(msg)
			}
		} else {
			for _, msg := range run {
				if got, want := inRuns.Try(msg), alone.Try(msg); fmt.Sprint(got) != fmt.Sprint(want) {
					t.Fatalf("%q: got the error %v, want %v", msg, got, want)
				}
			}
		}
		if i%3 < 2 && i < len(runs)-1 {
			continue
		}
		if got, want := flushAll(inRuns), flushAll(alone); got != want {
			t.Fatalf("up to run %d, %q:\ngot\n%s\nwant\n%s", i, run, got, want)
		}
	}
	return taken
}

// flushAll spells a batch with all that is reported about it.
func flushAll(d *decodingtest.Decoder) string {
	rows := strings.Join(d.Rows(), "\n")
	drift := d.Decoder.(format.DriftReporter).Drift()
	slices.SortFunc(drift.Unknown, func(a, b format.FieldCount) int { return slices.Compare(a.Path, b.Path) })
	return fmt.Sprintf("%s\n%+v\n%v", rows, drift, d.Decoder.(format.ZoneReporter).Zoned())
}

func TestARunGivesWhatItsMessagesDoAlone(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		rarity := []int{100, 3000, 1 << 30}[seed%3]
		blank := strings.Repeat(" ", int(seed/3%2))
		runs := make([][]string, 40)
		for i := range runs {
			for range 1 + r.IntN(format.MaxRun) {
				runs[i] = append(runs[i], randomMessage(r, rarity, ":"+blank, ","+blank))
			}
		}
		taken := compareRuns(t, json.Format{IgnoreParseErrors: seed/6%2 == 0}, runs)
		if rarity == 1<<30 && taken < len(runs)/2 {
			t.Errorf("seed %d: of %d runs whose keys are in order, only %d were taken", seed, len(runs), taken)
		}
	}
}

func TestARunMayFillItsBuffer(t *testing.T) {
	taken := 0
	for size := 1<<16 - 80; size < 1<<16+8; size++ {
		last := `{"id":1,"s":"` + strings.Repeat("x", size-50) + `","n":2}`
		taken += compareRuns(t, json.Format{}, [][]string{{`{"id":1,"s":"","n":2}`}, {`{"id":3,"s":"a","n":4}`, last}})
	}
	if taken == 0 || taken == 88 {
		t.Errorf("%d of the runs were taken, so they do not straddle the limit", taken)
	}
}

func TestADeclaredFieldMatchesOnlyItsOwnRow(t *testing.T) {
	d := decodingtest.New(t, json.Format{}, "id int", format.Env{Unknown: format.UnknownFields{Declared: []string{"day"}}})
	const declared = `{"day":2,"id":1}`
	d.TryRun([]string{declared}) // it fails, and the message then shows the order
	d.Add(declared)
	d.Add(`{"x":1}`)
	if !d.TryRun([]string{declared}) {
		t.Fatal("the run was not taken")
	}
	d.Add(`{"x":1}`)
	if got, want := d.Drift(), "unmatched=2"; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A key that comes twice is its own successor. Following that for ever would hang this test.
func TestAMessageThatIsCutShortTeachesNoOrder(t *testing.T) {
	const cutShort = `{"id":1,"o":{"in":null,"in":{"f":1,"f":1,`
	compareRuns(t, json.Format{}, [][]string{{`{"id":1,"o":{"in":{"g":1},"i":1}}`}, {cutShort, `{"id":1,"o":null}`}, {`{"id":1,"o":{"i":1}}`}})
}

func FuzzRun(f *testing.F) {
	r := rand.New(rand.NewPCG(1, 2))
	var usual []string
	for range 8 {
		usual = append(usual, randomMessage(r, 1<<30, ":", ","))
		f.Add(usual[len(usual)-1], randomMessage(r, 10, ":", ","))
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		compareRuns(t, json.Format{}, [][]string{usual, {usual[0], a, usual[1]}, {a, a}, {b, a}, {a, b}})
	})
}
