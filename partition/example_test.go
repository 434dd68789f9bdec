package partition_test

import (
	"fmt"
	"log"

	"github.com/hivepipe/hivepipe/partition"
)

func ExamplePattern() {
	pattern := partition.Pattern{Template: "$dt $hr:00:00"}
	span, err := pattern.Span([]string{"dt", "hr"}, []string{"2024-03-01", "09"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(span.Start, "to", span.End)
	// Output: 2024-03-01 09:00:00 to 2024-03-01 10:00:00
}

func ExamplePath() {
	fmt.Println(partition.Path([]string{"dt", "page"}, []string{"2024-03-01", "../home"}))
	// Output: dt=2024-03-01/page=..%2Fhome
}
