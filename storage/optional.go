package storage

import (
	"context"
	"errors"
)

// Linker is an [FS] that can give a file a second name without copying it.
type Linker interface {
	// Links reports whether the file system of a location has links at all.
	// If so, its staged files can be read.
	Links(location string) bool
	// Link stages at staging the complete file at source, which may itself be
	// staged. The two keep one group, mode and time, and either may be moved or
	// removed alone. It fails with errors.ErrUnsupported if this file has to be copied.
	Link(ctx context.Context, source, staging string) error
}

// Links reports whether fsys is a [Linker] that has links at location.
func Links(fsys FS, location string) bool {
	linker, ok := fsys.(Linker)
	return ok && linker.Links(location)
}

// Link calls the Link of a [Linker]. For any other it fails with errors.ErrUnsupported.
func Link(ctx context.Context, fsys FS, source, staging string) error {
	if !Links(fsys, source) || !SameSystem(source, staging) {
		return Fail("link", source, errors.ErrUnsupported)
	}
	return fsys.(Linker).Link(ctx, source, staging)
}

// BatchRemover is an [FS] that removes many children of a directory for less
// than it costs to remove each. A type that embeds one and overrides RemoveAll
// must override RemoveIn too.
type BatchRemover interface {
	// RemoveIn has the effect of RemoveAll on each of the names in dir, in order.
	RemoveIn(ctx context.Context, dir string, names []string) error
}

// RemoveIn removes children of dir in order, up to the first that fails.
func RemoveIn(ctx context.Context, fsys FS, dir string, names []string) error {
	if remover, ok := fsys.(BatchRemover); ok {
		return remover.RemoveIn(ctx, dir, names)
	}
	for _, name := range names {
		if err := fsys.RemoveAll(ctx, Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}
