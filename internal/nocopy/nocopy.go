// Package nocopy shows memory as another type. A result shares its argument's
// memory, so it is valid only as long as that is.
//
// Values have the machine's byte order, which on every supported platform is
// the little-endian one of Arrow, Parquet and ORC's floats.
package nocopy

import "unsafe"

// Slice returns the whole values that b holds.
func Slice[T any](b []byte) []T {
	var v T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))/unsafe.Sizeof(v))
}

// Bytes is the reverse of [Slice].
func Bytes[T any](values []T) []byte {
	var v T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(v))
}

// String returns b as a string. b must not change while that is in use.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// StringBytes returns the bytes of s, which must not be written to.
func StringBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
