package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Links implements [storage.Linker].
func (FS) Links(string) bool { return true }

// Link implements [storage.Linker] with a hard link.
func (FS) Link(ctx context.Context, source, staging string) error {
	return do(ctx, "link", source, func(from string) error {
		to, err := resolve(staging)
		if err != nil {
			return err
		}
		if info, err := os.Lstat(from); err != nil {
			return missing(err)
		} else if !info.Mode().IsRegular() { // a symbolic link might mean another file elsewhere
			return errors.ErrUnsupported
		}
		if err := mkdirAll(filepath.Dir(to)); err != nil {
			return err
		}
		// A volume without links, or another user's file, is refused in many ways.
		// Any fault that would also stop a copy is reported by that.
		if err := os.Link(from, to); err != nil {
			return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
		}
		return syncDir(filepath.Dir(to))
	})
}
