package rules

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/hivepath"
	"github.com/hivepipe/hivepipe/storage"
)

// ClonePartition returns a copy that shares nothing with p.
func ClonePartition(p catalog.Partition) catalog.Partition {
	p.Values, p.Columns = slices.Clone(p.Values), cloneSchema(p.Columns)
	p.Properties, p.Format.Properties = cloneProperties(p.Properties), cloneProperties(p.Format.Properties)
	return p
}

// Values returns partition values as they are stored.
func Values(values []string) []string {
	stored := make([]string, len(values))
	for i, v := range values {
		stored[i] = cmp.Or(v, hivepath.Default)
	}
	return stored
}

// Addition is a partition as it is to be stored, with its name.
type Addition struct {
	Name string
	catalog.Partition
}

// NewPartitions checks all partitions before any is added to t. It leaves out
// those that repeat an earlier one, and returns their names as repeated.
func NewPartitions(t catalog.Table, partitions []catalog.Partition) (additions []Addition, repeated []string, err error) {
	seen := make(map[string]bool, len(partitions))
	for _, p := range partitions {
		a, err := finishPartition(t, ClonePartition(p), catalog.Partition{})
		switch {
		case err != nil:
			return nil, nil, err
		case seen[a.Name]:
			repeated = append(repeated, a.Name)
		default:
			seen[a.Name] = true
			additions = append(additions, a)
		}
	}
	return additions, repeated, nil
}

// Existing returns the error of an AddPartitions that found the named ones there already.
func Existing(names []string) error {
	switch len(names) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s %w", names[0], catalog.ErrExists)
	}
	return fmt.Errorf("%s %w, as do %d more", names[0], catalog.ErrExists, len(names)-1)
}

// AlterPartition returns what change makes of old, as it is to be stored.
func AlterPartition(t catalog.Table, old catalog.Partition, change func(*catalog.Partition) error) (next catalog.Partition, changed bool, err error) {
	return alter(old, ClonePartition, change, func(p catalog.Partition) (catalog.Partition, error) {
		a, err := finishPartition(t, p, old)
		return a.Partition, err
	})
}

func finishPartition(t catalog.Table, part, old catalog.Partition) (Addition, error) {
	name, err := t.PartitionName(part.Values...)
	if err != nil {
		return Addition{}, err
	}
	var p problems
	part.Values, part.Created = Values(part.Values), old.Created
	if old.Values != nil && !slices.Equal(part.Values, old.Values) {
		p.add("a partition's values cannot be changed")
	}
	if t.View != "" {
		p.add("%s is a view", t.FullName())
	}
	if part.Location == "" {
		part.Location = storage.Join(t.Location, name)
	}
	if len(part.Columns) == 0 {
		part.Columns = t.Columns
	} else {
		lowerNames(part.Columns)
		p.checkColumns(slices.Concat(part.Columns, t.PartitionKeys), slices.Concat(t.Schema(), old.Columns))
	}
	part.Format = p.fillFormat(part.Format, t.Format, old.Format)
	p.checkLocation(part.Location, cmp.Or(old.Location, t.Location))
	p.checkProperties(part.Properties, old.Properties)
	return Addition{name, part}, p.err()
}

// Listing returns the partitions that list yields, and then its error, if any.
func Listing(table string, list func(yield func(catalog.Partition) bool) error) iter.Seq2[catalog.Partition, error] {
	return func(yield func(catalog.Partition, error) bool) {
		if err := list(func(p catalog.Partition) bool { return yield(p, nil) }); err != nil {
			yield(catalog.Partition{}, Fail("list partitions of", table, err))
		}
	}
}
