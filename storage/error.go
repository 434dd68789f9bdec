package storage

import (
	"errors"
	"io/fs"
)

// Error is a failed file system call. Test its cause with errors.Is against
// fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid (a location or
// setting that can never work) and errors.ErrUnsupported.
type Error struct {
	Op       string
	Location string
	Err      error
}

func (e *Error) Error() string { return e.Op + " " + e.Location + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Fail wraps err in an [*Error], unless it is nil or holds one already.
func Fail(op, location string, err error) error {
	if _, wrapped := errors.AsType[*Error](err); wrapped || err == nil {
		return err
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{Op: op, Location: location, Err: err}
}

// Transient reports whether err is a file system failure that may pass, such
// as a lost connection or a full disk.
func Transient(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && !errors.Is(e, fs.ErrPermission) && !errors.Is(e, fs.ErrInvalid) &&
		!errors.Is(e, errors.ErrUnsupported)
}
