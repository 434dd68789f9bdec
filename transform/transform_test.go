package transform

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
)

const people = "id int, Name string, geo struct<City:string,tags:array<int>>, attrs map<string,int>"

var peopleRows = []string{
	`{"id":1,"name":"Ana","geo":{"city":"Oslo","tags":[1,null,300]},"attrs":{"a":1}}`,
	`{"id":2}`,
	`{"id":3,"name":"李雷","geo":{"tags":[]},"attrs":{"b":2,"a":null}}`,
}

func conform(schema string) Transform { return Conform(catalog.MustParseSchema(schema)) }

func TestColumnTransforms(t *testing.T) {
	for _, c := range []struct {
		transform    Transform
		schema, rows string
	}{
		{Select(Col("name"), Col("id").Mul(2), Col("geo").Field("city")), "name string, `EXPR$1` int, city string", "Ana|2|Oslo;NULL|4|NULL;李雷|6|NULL"},
		{Select(Col("geo").Field("tags").Index(3).As("t"), Col("attrs").Index("a").As("a")), "t int, a int", "300|1;NULL|NULL;NULL|NULL"},
		{Select(Call("COALESCE", Col("geo").Field("tags"), Array(Col("id"))).As("t")), "t array<int>", "[1,null,300];[2];[]"},
		{Select(), "", ""},
		{Chain(Drop("geo", "ATTRS"), With("name", "x"), With("n", nil)), "id int, Name string, n void", "1|x|NULL;2|x|NULL;3|x|NULL"},
		{Chain(Drop("geo", "attrs"), Rename(map[string]string{"id": "name", "name": "id"})), "name int, id string", "1|Ana;2|NULL;3|李雷"},
		{Chain(Cast(map[string]catalog.Type{"ID": doubleType}), Select(Col("id"))), "id double", "1.0;2.0;3.0"},
		{Chain(Filter(Col("name").Ne("Ana")), Drop("geo")), "id int, Name string, attrs map<string,int>", `3|李雷|{"b":2,"a":null}`},
		{Chain(With("n", nil), Filter(Col("n")), Select(Col("id"))), "id int", ""},
		{conform("name varchar(3), ID string"), "name varchar(3), ID string", "Ana|1;NULL|2;李雷|3"},
		{conform("geo struct<tags:array<bigint>>, attrs map<string,string>"), "geo struct<tags:array<bigint>>, attrs map<string,string>",
			`{"tags":[1,null,300]}|{"a":"1"};NULL|NULL;{"tags":[]}|{"b":"2","a":null}`},
		{conform("geo struct<city:string,tags:array<int>>"), "geo struct<city:string,tags:array<int>>",
			`{"city":"Oslo","tags":[1,null,300]};NULL;{"city":null,"tags":[]}`},
		{Chain(Select(Row(Col("id"), nil).As("user_id"), Lit(nil).As("n")), conform("userid struct<a:string,b:date>, n array<int>")),
			"userid struct<a:string,b:date>, n array<int>", `{"a":"1","b":null}|NULL;{"a":"2","b":null}|NULL;{"a":"3","b":null}|NULL`},
	} {
		schema, rows, err := run(t, c.transform, people, peopleRows...)
		if err != nil || schema.String() != c.schema || rows != c.rows {
			t.Errorf("got (%s) %s, %v; want (%s) %s", schema, rows, err, c.schema, c.rows)
		}
		if _, rows, err := run(t, c.transform, people); err != nil || rows != "" {
			t.Errorf("(%s) of no rows = %s, %v", c.schema, rows, err)
		}
	}
}

func TestMistakesAndBadRecords(t *testing.T) {
	for _, c := range []struct {
		transform Transform
		want      string
		record    bool
	}{
		{conform("nme string, idd int"), "no column nme; the nearest is Name\nidd: no column idd; the nearest is id", false},
		{conform("geo struct<cty:string>"), "no field cty; the nearest is City", false},
		{conform("id date"), "int cannot be cast to date", false},
		{conform("name varchar(2)"), `field name: CAST(name AS varchar(2)): "Ana"`, true},
		{conform("name char(2)"), "too long", true},
		{conform("id string, geo struct<tags:array<tinyint>>"), "field geo", true},
		{Filter(Col("id")), "must be boolean", false},
		{Filter(Col("name").Gt(1)), `"Ana"`, true},
		{Drop("i"), "no column i", false},
		{Rename(map[string]string{"id": "geo"}), "two columns would be named geo", false},
		{Chain(Select(Col("id"), Col("id")), Select(Col("id"))), "more than one column is named id", false},
		{MapBatches(nil, nil), "is nil", false},
	} {
		_, _, err := run(t, c.transform, people, peopleRows...)
		if _, record := errors.AsType[*format.RecordError](err); err == nil || !strings.Contains(err.Error(), c.want) || record != c.record {
			t.Errorf("got %v (bad record: %t), want %s", err, record, c.want)
		}
	}
}

func TestConformIsFreeWhenNothingDiffers(t *testing.T) {
	env, schema := testEnv(t), catalog.MustParseSchema(people)
	batch := batchOf(t, env, schema, peopleRows...)
	out, err := open(t, Conform(schema), schema, env).Apply(t.Context(), batch)
	if err != nil || out != batch {
		t.Fatalf("got another batch, %v", err)
	}
	out.Release()
}

// The rows alternate among more hours than the cache holds, over several chunks.
func TestDateFormatOfManyRowsOnManyGoroutines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var rows, want []string
	for range 3*chunkRows + 7 {
		at := time.Unix(random.Int64N(600*3600)-300*3600, 0).UTC()
		rows = append(rows, `{"ts":"`+at.Format(time.DateTime)+`"}`)
		want = append(want, at.Format("2006-01-02|15|04:05|Jan"))
	}
	env, schema := testEnv(t), catalog.MustParseSchema("ts timestamp")
	show := func(pattern string) Expr { return Call("DATE_FORMAT", Col("ts"), pattern) }
	step := open(t, Select(show("yyyy-MM-dd"), show("HH"), show("mm:ss"), show("MMM")), schema, env)
	batch := batchOf(t, env, schema, rows...)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 2 {
				if got, err := apply(t, step, batch); got != strings.Join(want, ";") {
					t.Errorf("got %.100s, %v", got, err)
				}
			}
		})
	}
	group.Wait()
}

func TestDecimalArithmeticAgreesWithRationals(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	draw := func() (catalog.Type, decimal128.Num, *big.Rat) {
		precision := 1 + random.IntN(catalog.MaxPrecision)
		typ := catalog.DecimalOf(precision, random.IntN(precision+1))
		text := []string{"", "-"}[random.IntN(2)]
		for range 1 + random.IntN(precision) {
			text += string("0599913"[random.IntN(7)])
		}
		unscaled, _ := new(big.Int).SetString(text, 10)
		return typ, decimal128.FromBigInt(unscaled), new(big.Rat).SetFrac(unscaled, bigPowers()[typ.Scale])
	}
	exact := map[string]func(z, x, y *big.Rat) *big.Rat{
		"+": (*big.Rat).Add, "-": (*big.Rat).Sub, "*": (*big.Rat).Mul, "/": (*big.Rat).Quo,
		"%": func(z, x, y *big.Rat) *big.Rat {
			z.Quo(x, y)
			return z.Sub(x, z.Mul(y, z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))))
		},
	}
	c := new(calculator)
	for range 3000 {
		xType, x, xRat := draw()
		yType, y, yRat := draw()
		if got := c.compare(x, xType.Scale, y, yType.Scale); got != xRat.Cmp(yRat) {
			t.Fatalf("compare(%s, %s) = %d", xRat, yRat, got)
		}
		for op, compute := range exact {
			if y.Sign() == 0 {
				break
			}
			typ := decimalResult(op, xType, yType)
			want, _ := new(big.Int).SetString(strings.Replace(compute(new(big.Rat), xRat, yRat).FloatString(typ.Scale), ".", "", 1), 10)
			got, err := c.operation(op, xType.Scale, yType.Scale, typ)(x, y)
			if fits := want.CmpAbs(bigPowers()[typ.Precision]) < 0; fits != (err == nil) || fits && got.BigInt().Cmp(want) != 0 {
				t.Fatalf("%s %s %s as %s = %s, %v; want %s", xRat, op, yRat, typ, got.BigInt(), err, want)
			}
		}
	}
}

func TestUserFunctions(t *testing.T) {
	type person struct {
		ID   int
		Name *string
	}
	type greeting struct {
		UserID int64
		Text   string `hive:"line"`
	}
	var failure error
	greet := MapRows(func(_ context.Context, p person) (greeting, error) {
		if p.Name == nil {
			return greeting{int64(p.ID), "hello"}, failure
		}
		return greeting{int64(p.ID), "hello " + *p.Name}, nil
	})
	odd := FilterRows(func(_ context.Context, p struct{ ID int8 }) (bool, error) { return p.ID%2 == 1, nil })
	tail := MapBatches(nil, func(_ context.Context, b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return b.NewSlice(1, b.NumRows()), nil
	})
	schema, rows, err := run(t, Chain(odd, tail, greet), people, peopleRows...)
	if err != nil || schema.String() != "user_id bigint, line string" || rows != "3|hello 李雷" {
		t.Errorf("got (%s) %s, %v", schema, rows, err)
	}
	for record, cause := range map[bool]error{false: errors.New("down"), true: fmt.Errorf("no name: %w", &format.RecordError{Err: errNull})} {
		failure = cause
		_, _, err := run(t, greet, people, peopleRows...)
		if _, got := errors.AsType[*format.RecordError](err); !errors.Is(err, cause) || got != record {
			t.Errorf("got %v, bad record: %t", err, got)
		}
	}
	liar := MapBatches(catalog.MustParseSchema("id bigint"), func(_ context.Context, b arrow.RecordBatch) (arrow.RecordBatch, error) {
		b.Retain()
		return b, nil
	})
	if _, _, err := run(t, liar, "id int", `{"id":1}`); err == nil || !strings.Contains(err.Error(), "id of int32, not id of int64") {
		t.Errorf("got %v", err)
	}
}
