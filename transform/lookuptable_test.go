package transform

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/source"
)

// Each way of holding a table must give back the rows that went in.
func TestLookupAgreesWithItsTableInEveryLayout(t *testing.T) {
	type account struct {
		ID   *int64
		Tier *string
		Zero float64
		Name string
		Seen time.Time
		Tags []int32
	}
	const n = chunkRows + 300
	tiers := []*string{nil, new(""), new("\x01"), new("gold"), new(strings.Repeat("platinum", 5))}
	zeros := []float64{0, math.Copysign(0, -1), math.NaN()}
	for name, c := range map[string]struct {
		key   func(i int64) int64
		drop  []string
		exact bool
		coded []bool
		codes bool
	}{
		"codes in the slots": {func(i int64) int64 { return 89*i - 5000 }, []string{"name", "tags"}, true, []bool{true, true, true}, false},
		"some columns coded": {func(i int64) int64 { return math.MaxInt64 - i }, nil, true, []bool{true, true, false, true, false}, true},
		"repeated keys":      {func(i int64) int64 { return math.MinInt64 + i%500 }, []string{"name", "tags"}, true, []bool{true, true, true}, true},
		"widest exact keys":  {func(i int64) int64 { return i * math.MaxUint32 / (n - 1) }, []string{"zero", "seen"}, true, []bool{true, false, false}, true},
		"keys just too wide": {func(i int64) int64 { return i << 32 / (n - 1) }, []string{"name", "tags"}, false, []bool{true, true, true}, true},
		"keys of any size":   {func(i int64) int64 { return i * (math.MaxInt64 / 7) }, []string{"zero", "seen"}, false, []bool{true, false, false}, true},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(3, 4))
			table, wanted := make([]account, n), []string{"null"}
			for i := range table {
				id := c.key(int64(i))
				table[i] = account{&id, tiers[random.IntN(len(tiers))], zeros[i%3], fmt.Sprint("n", i), time.Unix(0, int64(i%2)*1000), []int32{int32(i % 2)}}
				if i%100 == 7 {
					table[i].ID = nil
				}
				wanted = append(wanted, fmt.Sprint(id), fmt.Sprint(id+[]int64{1, -1, 1 << 32, -1 << 32}[i%4]))
			}
			env, prepare := testEnv(t), Drop(c.drop...)
			byKey := rowsByKey(t, source.Slice(table), prepare, env)
			var rows []string
			for _, key := range wanted {
				rows = append(rows, `{"id":`+key+`}`)
			}
			schema := catalog.MustParseSchema("id bigint")
			batch := batchOf(t, env, schema, rows...)
			for _, lookup := range []Lookup{{}, {Left: true}, {Left: true, On: Col("tier").Eq("gold")}} {
				want := joined(lookup, wanted, byKey, len(c.coded))
				lookup.Table, lookup.Prepare, lookup.Using = source.Slice(table), prepare, []string{"id"}
				step := open(t, lookup, schema, env)
				if held := step.(*join).table.Load(); held.exact != c.exact || !slices.Equal(held.coded, c.coded) || (held.codes != nil) != c.codes {
					t.Errorf("exact %t, coded %v, %d codes", held.exact, held.coded, len(held.codes))
				}
				if got, err := apply(t, step, batch); got != want {
					t.Errorf("left %t, on %s: got %.200s, %v; want %.200s", lookup.Left, lookup.On, got, err, want)
				}
			}
		})
	}
}

// rowsByKey prints a table's prepared rows, and groups them by their first column.
func rowsByKey(t *testing.T, table source.Source, prepare Transform, env Env) map[string][]string {
	reader, err := table.Open(t.Context(), source.Options{Env: env.Env})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	step, byKey := open(t, prepare, reader.Schema(), env), map[string][]string{}
	err = readAll(t.Context(), reader, open(t, Chain(), reader.Schema(), env), func(_ context.Context, batch arrow.RecordBatch) error {
		text, err := apply(t, step, batch)
		for row := range strings.SplitSeq(text, ";") {
			key, _, _ := strings.Cut(row, "|")
			byKey[key] = append(byKey[key], row)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return byKey
}

// joined is what lookup should print for keys. Its On, if any, asks for the gold tier.
func joined(lookup Lookup, keys []string, byKey map[string][]string, columns int) string {
	var rows []string
	for _, key := range keys {
		before := len(rows)
		for _, row := range byKey[key] {
			if lookup.On.op == "" || strings.Contains(row, "|gold|") {
				rows = append(rows, row)
			}
		}
		if lookup.Left && len(rows) == before {
			rows = append(rows, strings.ToUpper(key)+strings.Repeat("|NULL", columns))
		}
	}
	return strings.Join(rows, ";")
}

func TestCodesStopAtTheirLimits(t *testing.T) {
	const n = (maxCodes + 1) * rowsPerCode
	for _, c := range []struct{ rows, values, width, want int }{
		{n, maxCodes, 0, maxCodes}, {n, maxCodes + 1, 0, 0}, {64, 8, 0, 8}, {64, 9, 0, 0}, {16, 1, maxCodedBytes / 8, 0},
	} {
		b, padding := column.NewBuilder(nil, stringType), strings.Repeat("x", c.width)
		for i := range c.rows {
			b.AppendString(padding + strconv.Itoa(i%c.values))
		}
		arr, codes := b.NewArray(), make([]uint16, c.rows)
		firsts := refine(codes, make([]uint16, c.rows), arr)
		arr.Release()
		if len(firsts) != c.want {
			t.Fatalf("%+v: got %d codes", c, len(firsts))
		}
		for i := 0; c.want > 0 && i < c.rows; i++ {
			if first := firsts[codes[i]]; int(first) != i%c.values {
				t.Fatalf("%+v: row %d has the code of row %d", c, i, first)
			}
		}
	}
}
