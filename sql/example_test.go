package sql_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/hivepipe/hivepipe"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/sql"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func Example() {
	ctx := context.Background()
	cat, err := local.New(ctx, memory.New(), "/warehouse")
	if err != nil {
		log.Fatal(err)
	}
	env, err := sql.New(sql.Config{Catalog: cat})
	if err != nil {
		log.Fatal(err)
	}
	err = env.Exec(ctx, `
		CREATE TABLE orders (item STRING, price DECIMAL(8, 2)) PARTITIONED BY (dt STRING) STORED AS PARQUET;
		INSERT INTO orders PARTITION (dt = '2024-03-01') VALUES ('tea', 3.5), ('cake', 12)`)
	if err != nil {
		log.Fatal(err)
	}

	result, err := env.Query(ctx, "SELECT UPPER(item) AS item, price FROM orders WHERE dt = '2024-03-01'")
	if err != nil {
		log.Fatal(err)
	}
	for order, err := range sql.Rows[struct{ Item, Price string }](result) {
		fmt.Println(order.Item, order.Price, err)
	}
	fmt.Println(env.Exec(ctx, "SELECT prize FROM orders"))
	// Output:
	// TEA 3.50 <nil>
	// CAKE 12.00 <nil>
	// line 1, column 8: no column prize; the nearest is price
}

func ExampleMustExpr() {
	type member struct {
		Name string
		Age  int
	}
	err := hivepipe.From(source.Slice([]member{{"Ana", 19}, {"Li", 17}})).
		Where(sql.MustExpr("age >= 18 AND name LIKE 'A%'")).
		Print(context.Background(), os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"name":"Ana","age":19}
}
