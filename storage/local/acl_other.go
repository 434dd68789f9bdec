//go:build unix && !linux

package local

// hasDefaultACL is false where inherited ACLs are independent of the mode, as on macOS.
func hasDefaultACL(string) bool { return false }
