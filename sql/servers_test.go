//go:build servers

package sql_test

import (
	"testing"

	"github.com/hivepipe/hivepipe/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.FlinkJars, testenv.KafkaJars, testenv.Hive23) }
