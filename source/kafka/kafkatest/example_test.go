package kafkatest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func Example() {
	ctx := context.Background()
	broker, err := kafkatest.Start()
	if err != nil {
		log.Fatal(err)
	}
	defer broker.Close()
	fmt.Println(broker.CreateTopic(ctx, "clicks", 2))
	fmt.Println(broker.Produce(ctx, "clicks", kafkatest.Message{Partition: 1, Value: []byte(`{"page":"home"}`)}))
	// Output:
	// <nil>
	// <nil>
}
