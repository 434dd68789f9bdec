package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/local"
	"github.com/hivepipe/hivepipe/storage/s3"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := s3.Open(ctx, s3.Config{
		Endpoint:    "http://localhost:9000",
		Credentials: credentials.NewStaticCredentialsProvider("id", "secret", ""),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	// Give this to a catalog as its Storage. It refuses a move between buckets.
	fsys := storage.Schemes{"s3": store, "file": local.FS{}}
	fmt.Println(fsys.Publish(ctx, "s3a://scratch/a", "s3a://lake/a"))
	// Output: publish s3a://lake/a: unsupported operation: s3a://scratch/a is on another file system
}
