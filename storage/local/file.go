package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/hivepipe/hivepipe/storage"
)

// writebackStep is how much of a file goes to the disk at a time while the rest
// is being written, so that the sync at its end has little to wait for.
const writebackStep = 2 << 20

type writer struct {
	ctx      context.Context
	location string
	file     *os.File
	size     int64
	closed   bool
	err      error // the first failure, after which the file can never be complete
}

func (w *writer) Write(p []byte) (n int, err error) {
	if w.closed {
		return 0, storage.Fail("write", w.location, fs.ErrClosed)
	}
	if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil {
		n, w.err = w.file.Write(p)
	}
	// Whole steps only: a page that is under way would hold up the next write to it.
	started := w.size &^ (writebackStep - 1)
	w.size += int64(n)
	if end := w.size &^ (writebackStep - 1); end > started {
		startWriteback(w.file, started, end-started)
	}
	return n, storage.Fail("write", w.location, w.err)
}

// Close completes the file or, after any failure, removes it.
func (w *writer) Close() error {
	if !w.closed {
		w.closed = true
		if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil {
			w.err = finish(w.file)
		}
		if w.err != nil {
			_ = w.file.Close()
			_ = os.Remove(w.file.Name()) // or else it goes with its staging directory
		}
	}
	return storage.Fail("close", w.location, w.err)
}

type reader struct {
	ctx      context.Context
	location string
	file     *os.File
	size     int64
}

func (r *reader) Name() string { return r.location }
func (r *reader) Size() int64  { return r.size }
func (r *reader) Close() error { return storage.Fail("close", r.location, r.file.Close()) }

func (r *reader) ReadAt(p []byte, off int64) (n int, err error) {
	if err = r.ctx.Err(); err == nil {
		n, err = r.file.ReadAt(p, off)
	}
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, storage.Fail("read", r.location, err)
}
