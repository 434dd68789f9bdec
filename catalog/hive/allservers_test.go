//go:build servers && allservers

package hive

import (
	"github.com/hivepipe/hivepipe/internal/testenv"
)

func init() { releases = append(releases, testenv.Hive12, testenv.Hive21, testenv.Hive31) }
