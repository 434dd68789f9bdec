//go:build !linux

package local

import "os"

// startWriteback does nothing, as only Linux has a call for it.
func startWriteback(*os.File, int64, int64) {}
