package memory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/hivepipe/hivepipe/storage"
)

type writer struct {
	fs       *FS
	ctx      context.Context
	location string
	file     *node
	err      error // guarded by fs.mu, as Crash sets it
}

func (w *writer) Write(p []byte) (int, error) {
	w.fs.mu.Lock()
	defer w.fs.mu.Unlock()
	if _, open := w.fs.writers[w]; !open {
		return 0, storage.Fail("write", w.location, cmp.Or(w.err, fs.ErrClosed))
	}
	if err := w.ctx.Err(); err != nil {
		return 0, storage.Fail("write", w.location, err)
	}
	w.file.data, w.file.modTime = append(w.file.data, p...), w.fs.now()
	return len(p), nil
}

func (w *writer) Close() error {
	w.fs.mu.Lock()
	defer w.fs.mu.Unlock()
	if _, open := w.fs.writers[w]; open {
		delete(w.fs.writers, w)
		if w.err = w.ctx.Err(); w.err != nil {
			w.fs.unlink(w.file)
		}
	}
	return storage.Fail("close", w.location, w.err)
}

type reader struct {
	ctx      context.Context
	location string
	data     *bytes.Reader
}

func (r *reader) Name() string { return r.location }
func (r *reader) Size() int64  { return r.data.Size() }
func (r *reader) Close() error { return nil }

func (r *reader) ReadAt(p []byte, off int64) (n int, err error) {
	if err = r.ctx.Err(); err == nil && len(p) > 0 {
		n, err = r.data.ReadAt(p, off)
	}
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, storage.Fail("read", r.location, err)
}
