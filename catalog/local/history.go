package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/hivepipe/hivepipe/storage"
)

const (
	formatVersion = 1
	entryName     = "entry.json"
)

// history is a directory of entries numbered from 1. Creating the next one is
// a compare-and-set. None is ever changed or trimmed, so a writer that slept
// cannot take a number that was used before.
type history[T any] struct {
	fsys storage.FS
	dir  string
}

type entry[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func (h history[T]) entryDir(n int) string { return storage.Join(h.dir, fmt.Sprintf("%010d", n)) }

// last returns the highest entry's number, or 0.
func (h history[T]) last(ctx context.Context) (int, error) {
	infos, err := h.fsys.List(ctx, h.dir)
	last := 0
	for _, info := range infos {
		if n, err := strconv.Atoi(info.Name); err == nil {
			last = max(last, n)
		}
	}
	return last, err
}

func (h history[T]) read(ctx context.Context, n int) (value T, found bool, err error) {
	location := storage.Join(h.entryDir(n), entryName)
	data, err := storage.ReadFile(ctx, h.fsys, location)
	if errors.Is(err, fs.ErrNotExist) {
		return value, false, nil
	} else if err != nil {
		return value, false, err
	}
	var e entry[T]
	err = json.Unmarshal(data, &e)
	switch {
	case e.Version > formatVersion:
		return value, false, fmt.Errorf("%s has format version %d, and this release reads up to %d", location, e.Version, formatVersion)
	case err != nil:
		return value, false, fmt.Errorf("%s is damaged: %w", location, err)
	case e.Version < 1:
		return value, false, fmt.Errorf("%s is damaged: it has no format version", location)
	}
	return e.Value, true, nil
}

// write creates entry n, and reports false if another writer did first.
func (h history[T]) write(ctx context.Context, n int, value T) (won bool, err error) {
	data, err := json.Marshal(entry[T]{formatVersion, value})
	if err != nil {
		return false, err
	}
	err = h.fsys.CreateOnce(ctx, h.entryDir(n), entryName, append(data, '\n'))
	if !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	// Without this look a caller would try the same number for ever.
	if _, found, err := h.read(ctx, n); err != nil || found {
		return false, err
	}
	return false, h.missing(n)
}

func (h history[T]) missing(n int) error {
	return fmt.Errorf("%s is damaged: %s is missing", h.dir, storage.Join(h.entryDir(n), entryName))
}
