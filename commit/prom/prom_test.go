package prom_test

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/commit/prom"
)

func ExampleNewCollector() {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"web", "app"} {
		// In a program this is pipeline.Status.
		status := func() commit.Status {
			return commit.Status{
				Table:    "clicks",
				Instance: commit.Instance{Pipeline: name, Counts: commit.Counts{Rows: 42}},
				Splits:   []commit.SplitStatus{{Pipeline: "web", ID: "clicks/0", Lag: 7}, {Pipeline: "web", ID: "clicks/1", Lag: -1}},
			}
		}
		registry.MustRegister(prom.NewCollector(status))
	}
	families, _ := registry.Gather()
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if value := m.GetCounter().GetValue() + m.GetGauge().GetValue(); value != 0 {
				fmt.Println(family.GetName(), m.GetLabel()[0].GetValue(), value)
			}
		}
	}
	// Output:
	// hivepipe_rows_total app 42
	// hivepipe_rows_total web 42
	// hivepipe_split_lag web 7
}
