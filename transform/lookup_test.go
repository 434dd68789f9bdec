package transform

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/source"
)

type plan struct {
	ID     string `hive:",nullzero,varchar(5)"`
	Region int16
	Plan   string
}

var plans = source.Slice([]plan{{"u1", 1, "gold"}, {"u2", 1, "basic"}, {"", 1, "nobody"}, {"u1", 2, "trial"}})

const pings = "userid string, region bigint"

var pingRows = []string{`{"userid":"u0","region":1}`, `{"userid":"u1","region":2}`, `{"region":1}`, `{"userid":"u2","region":65537}`}

func TestLookup(t *testing.T) {
	byUser := Col("s.id").Eq(Col("userid"))
	for _, c := range []struct {
		join Lookup
		want string
	}{
		{Lookup{On: byUser, Prefix: "s."}, "u1|2|u1|1|gold;u1|2|u1|2|trial;u2|65537|u2|1|basic"},
		{Lookup{On: Col("userid").Eq(Col("id")), Using: []string{"region"}}, "u1|2|u1|trial"},
		{
			Lookup{On: And(byUser, Col("s.region").Lt(Col("region")), Col("s.plan").Ne("basic")), Prefix: "s.", Left: true},
			"u0|1|NULL|NULL|NULL;u1|2|u1|1|gold;NULL|1|NULL|NULL|NULL;u2|65537|NULL|NULL|NULL",
		},
		{
			Lookup{On: Call("UPPER", Col("userid")).Eq(Call("UPPER", Col("id"))), Prepare: Chain(Filter(Col("region").Eq(1)), Drop("region")), Left: true},
			"u0|1|NULL|NULL;u1|2|u1|gold;NULL|1|NULL|NULL;u2|65537|u2|basic",
		},
		{Lookup{On: Col("region").Eq(Col("r")), Prepare: Select(Col("region").Mul(2.0).As("r"))}, "u1|2|2.0;u1|2|2.0;u1|2|2.0"},
		{
			Lookup{Using: []string{"region"}, Prepare: Chain(
				Filter(Col("plan").Eq("trial")), Select(Col("region"), Lit(nil), stamp, Map(Col("plan"), Row(stamp.As("at"), Array(true).As("on")))),
			)},
			`u1|2|NULL|2024-02-29 13:05:09.123456|{"trial":{"at":"2024-02-29 13:05:09.123456","on":[true]}}`,
		},
		{Lookup{Using: []string{"region"}, Prepare: Filter(Lit(false)), Left: true}, "u0|1|NULL|NULL;u1|2|NULL|NULL;NULL|1|NULL|NULL;u2|65537|NULL|NULL"},
	} {
		c.join.Table = plans
		if _, got, err := run(t, c.join, pings, pingRows...); got != c.want || err != nil {
			t.Errorf("on %s: got %s, %v; want %s", c.join.On, got, err, c.want)
		}
	}
}

func TestLookupRefuses(t *testing.T) {
	region := []string{"region"}
	for want, join := range map[string]Lookup{
		"Table is nil":                        {},
		"never ends":                          {Table: source.NewMemory[plan](1), Using: region},
		"needs an equality":                   {Table: plans, Prefix: "s_", On: Or(Col("userid").Eq(Col("s_id")), Lit(true))},
		"both sides have a column region":     {Table: plans, On: Col("userid").Eq(Col("id"))},
		"no table column userid":              {Table: plans, Using: []string{"userid"}},
		"no column idd; the nearest is id":    {Table: plans, Using: region, On: Col("userid").Eq(Col("idd"))},
		"bigint cannot be compared with date": {Table: plans, Using: region, Prepare: With("region", day)},
		"no decimal holds key region":         {Table: plans, Using: region, Prepare: With("region", as("decimal(38,30)", 1))},
		"exceed the MemoryLimit of 100 bytes": {Table: plans, Using: region, MemoryLimit: 100},
		"slice offset 0: field id":            {Table: source.Slice([]plan{{ID: "too long"}}), Using: region},
	} {
		if _, _, err := run(t, join, pings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestLookupAgreesWithNestedLoops(t *testing.T) {
	type row struct {
		A int
		B string
		V int
	}
	random := rand.New(rand.NewPCG(5, 6))
	var table []row
	for v := range 2500 {
		table = append(table, row{random.IntN(60), fmt.Sprint(random.IntN(40)), v})
	}
	table = append(table, slices.Repeat([]row{{99, "0", 1}}, chunkRows+1)...)
	var rows, want []string
	for i := range 2*chunkRows + 5 {
		a, b, matched := random.IntN(70), fmt.Sprint(random.IntN(40)), false
		if i == chunkRows {
			a, b = 99, "0"
		}
		rows = append(rows, fmt.Sprintf(`{"a":%d,"b":%q}`, a, b))
		for _, r := range table {
			if r.A == a && r.B == b && r.V%3 != 0 {
				want, matched = append(want, fmt.Sprintf("%d|%s|%d", a, b, r.V)), true
			}
		}
		if !matched {
			want = append(want, fmt.Sprintf("%d|%s|NULL", a, b))
		}
	}
	join := Lookup{Table: source.Slice(table), Using: []string{"a", "b"}, On: Col("v").Mod(3).Ne(0), Left: true}
	if _, got, err := run(t, join, "a tinyint, b char(2)", rows...); got != strings.Join(want, ";") {
		t.Errorf("got %.200s, %v", got, err)
	}
}

func TestLookupRefusesABatchThatWouldExplode(t *testing.T) {
	join := Lookup{Table: source.Slice(slices.Repeat([]plan{{Plan: strings.Repeat("x", 1<<20)}}, 2)), Using: []string{"region"}}
	_, _, err := run(t, join, pings, slices.Repeat([]string{`{"region":0}`}, 3000)...)
	if !errors.Is(err, errFanOut) {
		t.Errorf("got %v", err)
	}
}

func TestLookupSwapsTheTableWholeAndKeepsItIfAReloadFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu      sync.Mutex
			name    = "old"
			halfway = func() error { return nil }
			log     bytes.Buffer
		)
		set := func(newName string, newHalfway func() error) {
			mu.Lock()
			defer mu.Unlock()
			name, halfway = newName, newHalfway
		}
		table := source.Seq(func(yield func(plan, error) bool) {
			mu.Lock()
			name, halfway := name, halfway
			mu.Unlock()
			_ = yield(plan{"u1", 1, name}, nil) && yield(plan{"u2", 2, name}, halfway())
		})
		env, schema := testEnv(t), catalog.MustParseSchema("region int")
		env.Logger = slog.New(slog.NewTextHandler(&log, nil))
		step := open(t, Lookup{Table: table, Using: []string{"region"}, TTL: time.Hour}, schema, env)
		batch := batchOf(t, env, schema, `{"region":1}`, `{"region":2}`)
		after := func(wait time.Duration, want string) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			if got, err := apply(t, step, batch); got != "1|u1|"+want+";2|u2|"+want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		}
		set("new", func() error { return errors.New("file vanished") })
		after(59*time.Minute, "old")
		after(time.Minute, "old")
		if !strings.Contains(log.String(), "level=ERROR") || !strings.Contains(log.String(), "file vanished") {
			t.Errorf("logged %q", &log)
		}
		set("new", func() error { time.Sleep(time.Minute); return nil })
		after(retryAfter, "old") // halfway through the load
		after(time.Minute, "new")
	})
}

func TestLookupKeyThatFailsIsABadRecord(t *testing.T) {
	_, _, err := run(t, Lookup{Table: plans, Prefix: "s.", On: Col("userid").Eq(Col("s.region"))}, pings, pingRows...)
	if _, ok := errors.AsType[*format.RecordError](err); !ok || !strings.Contains(err.Error(), `"u0"`) {
		t.Errorf("got %v", err)
	}
}
