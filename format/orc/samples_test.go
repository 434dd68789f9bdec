//go:build servers

package orc_test

import (
	"testing"

	"github.com/hivepipe/hivepipe/format/formattest"
	"github.com/hivepipe/hivepipe/format/orc"
)

func TestRealApacheSamples(t *testing.T) {
	formattest.Samples(t, orc.Format{}, func(name string) formattest.Sample {
		if name == "orc-file-11-format" {
			return formattest.Sample{Rounded: true, DecimalPlaces: 6}
		}
		return formattest.Sample{Rounded: true}
	})
}
