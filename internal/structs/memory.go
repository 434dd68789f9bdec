package structs

import (
	"errors"
	"reflect"
	"strings"
	"unsafe"

	"github.com/hivepipe/hivepipe/format"
)

// loadInt reads a signed integer of that size.
func loadInt(p unsafe.Pointer, size uintptr) int64 {
	switch size {
	case 8:
		return *(*int64)(p)
	case 4:
		return int64(*(*int32)(p))
	case 2:
		return int64(*(*int16)(p))
	}
	return int64(*(*int8)(p))
}

// loadUint reads an unsigned integer of that size.
func loadUint(p unsafe.Pointer, size uintptr) uint64 {
	return uint64(loadInt(p, size)) & (1<<(8*size) - 1)
}

// storeInt writes the low bytes of v.
func storeInt(p unsafe.Pointer, size uintptr, v int64) {
	switch size {
	case 8:
		*(*int64)(p) = v
	case 4:
		*(*int32)(p) = int32(v)
	case 2:
		*(*int16)(p) = int16(v)
	default:
		*(*int8)(p) = int8(v)
	}
}

func loadFloat(p unsafe.Pointer, size uintptr) float64 {
	if size == 4 {
		return float64(*(*float32)(p))
	}
	return *(*float64)(p)
}

// valueAt returns the addressable value of type t at p.
func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// sliceHeader is how a slice of any element type is laid out.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

// inside makes err the fault of a record, at a field's name or an element's "[i]".
func inside(place string, err error) error {
	fault, ok := errors.AsType[*format.RecordError](err)
	switch {
	case !ok:
		return &format.RecordError{Field: place, Err: err}
	case fault.Field != "" && place != "" && !strings.HasPrefix(fault.Field, "["):
		place += "."
	}
	return &format.RecordError{Field: place + fault.Field, Err: fault.Err}
}
