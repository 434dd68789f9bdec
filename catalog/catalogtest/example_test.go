package catalogtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/catalogtest"
	"github.com/hivepipe/hivepipe/catalog/local"
	"github.com/hivepipe/hivepipe/storage/memory"
)

func ExampleFaulty() {
	ctx := context.Background()
	healthy, err := local.New(ctx, memory.New(), "/warehouse")
	if err != nil {
		log.Fatal(err)
	}
	losesReplies := catalogtest.Faulty{Catalog: healthy, After: func(_ context.Context, op string) error {
		return fmt.Errorf("%w: no reply to %s", catalog.ErrUnavailable, op)
	}}
	fmt.Println(losesReplies.CreateDatabase(ctx, catalog.Database{Name: "web"}))
	fmt.Println(healthy.Databases(ctx))
	// Output:
	// catalog unavailable: no reply to CreateDatabase
	// [default web] <nil>
}
