package compaction

import (
	"cmp"
	"slices"

	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/storage"
)

// Plan says which of a partition's files to merge. Each group has two or more,
// in the order in which they were written, and is no larger than target. A
// file of three quarters of target is large enough, and is left alone.
func Plan(files []storage.Info, target int64) [][]storage.Info {
	small := slices.DeleteFunc(slices.Clone(files), func(f storage.Info) bool {
		return f.Hidden() || f.IsDir || f.Size == 0 || f.Size >= target/4*3
	})
	slices.SortFunc(small, func(a, b storage.Info) int {
		x, _ := journal.ParseName(a.Name)
		y, _ := journal.ParseName(b.Name)
		return cmp.Or(a.ModTime.Compare(b.ModTime), cmp.Compare(x.Claim, y.Claim), cmp.Compare(x.Number, y.Number), cmp.Compare(a.Name, b.Name))
	})
	var groups [][]storage.Info
	var sizes []int64
	for _, f := range small {
		i := slices.IndexFunc(sizes, func(size int64) bool { return size+f.Size <= target })
		if i < 0 {
			i, groups, sizes = len(groups), append(groups, nil), append(sizes, 0)
		}
		groups[i], sizes[i] = append(groups[i], f), sizes[i]+f.Size
	}
	return slices.DeleteFunc(groups, func(g []storage.Info) bool { return len(g) < 2 })
}
