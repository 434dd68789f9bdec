package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/storage"
)

// Policy tells the world that partitions are complete.
//
// It runs after their files are visible, and at least once: again after a
// crash, a failure, or late rows. A failure is tried again at the next
// checkpoint, unless it wraps catalog.ErrInvalid, catalog.ErrNotFound or
// fs.ErrPermission, which stop the pipeline.
type Policy interface {
	Apply(ctx context.Context, cat catalog.Catalog, table catalog.Table, partitions []catalog.Partition) error
}

// PolicyFunc is a [Policy] that takes one partition at a time.
type PolicyFunc func(ctx context.Context, table catalog.Table, p catalog.Partition) error

// Apply calls f for each partition, up to the first error.
func (f PolicyFunc) Apply(ctx context.Context, _ catalog.Catalog, table catalog.Table, partitions []catalog.Partition) error {
	for _, p := range partitions {
		if err := f(ctx, table, p); err != nil {
			return err
		}
	}
	return nil
}

// Metastore is the policy that registers partitions in the catalog.
type Metastore struct{}

// Apply implements [Policy].
func (Metastore) Apply(ctx context.Context, cat catalog.Catalog, table catalog.Table, partitions []catalog.Partition) error {
	fresh := slices.DeleteFunc(slices.Clone(partitions), func(p catalog.Partition) bool { return !p.Created.IsZero() })
	if len(fresh) == 0 {
		return nil
	}
	if err := cat.AddPartitions(ctx, table.FullName(), fresh...); !errors.Is(err, catalog.ErrExists) {
		return err
	}
	return nil
}

// SuccessFile is the policy that writes an empty marker file into partitions.
type SuccessFile struct {
	// Name is "_SUCCESS" by default.
	Name string
}

// Apply implements [Policy].
func (s SuccessFile) Apply(ctx context.Context, cat catalog.Catalog, _ catalog.Table, partitions []catalog.Partition) error {
	name := cmp.Or(s.Name, "_SUCCESS")
	if strings.ContainsAny(name, `/\`) || strings.Trim(name, ".") == "" {
		return fmt.Errorf("%w success file name %q", catalog.ErrInvalid, name)
	}
	for _, p := range partitions {
		marker := storage.Join(p.Location, name)
		err := cat.Storage().WriteFile(ctx, marker, nil)
		if errors.Is(err, fs.ErrNotExist) {
			// On HDFS another instance's marker may replace this one while it is open.
			_, err = cat.Storage().Stat(ctx, marker)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isMetastore(p Policy) bool {
	switch p.(type) {
	case Metastore, *Metastore:
		return true
	}
	return false
}
