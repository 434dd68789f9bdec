package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/colinmarc/hdfs/v2"
)

// reader is a file open for reading. Reads take turns on one stream, which
// stays open while they follow each other.
type reader struct {
	ctx      context.Context
	service  *service
	location string
	name     string
	status   *hdfs.FileStatus

	mu      sync.Mutex
	session *session // nil after a failure
	file    *hdfs.FileReader
	closed  bool
}

func (r *reader) open() (err error) {
	if r.session, err = r.service.open(r.ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			r.drop()
		}
	}()
	if r.file, err = r.session.Open(r.name); err != nil {
		return err
	}
	switch status := r.file.Stat().Sys().(*hdfs.FileStatus); {
	case r.file.Stat().IsDir():
		return fmt.Errorf("%w: it is a directory", fs.ErrInvalid)
	case status.GetEcPolicy() != nil:
		return fmt.Errorf("%w: the file is erasure-coded", errors.ErrUnsupported)
	case r.status == nil:
		r.status = status
	case status.GetFileId() != r.status.GetFileId():
		return fmt.Errorf("%w: the file was replaced while it was being read", fs.ErrNotExist)
	}
	return nil
}

// drop ends the session, and with it the stream.
func (r *reader) drop() {
	if r.session != nil {
		r.session.close()
		r.session, r.file = nil, nil
	}
}

func (r *reader) Name() string { return r.location }

func (r *reader) Size() int64 { return int64(r.status.GetLength()) }

func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	want := p[:max(0, min(int64(len(p)), r.Size()-offset))]
	var err error
	switch {
	case r.closed:
		err = fs.ErrClosed
	case offset < 0:
		err = fs.ErrInvalid
	case r.ctx.Err() != nil:
		err = r.ctx.Err()
	case len(want) > 0:
		// Blocks move and their tokens expire, so a second try asks afresh where they are.
		if err = r.read(want, offset); err != nil {
			err = r.read(want, offset)
		}
	}
	if err != nil {
		return 0, failure(r.ctx, "read", r.location, err)
	} else if len(want) < len(p) {
		return len(want), io.EOF
	}
	return len(want), nil
}

func (r *reader) read(p []byte, offset int64) error {
	if r.session == nil {
		if err := r.open(); err != nil {
			return err
		}
	}
	_, err := r.file.ReadAt(p, offset)
	if err != nil {
		r.drop()
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.drop()
	return nil
}
