package journal

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/hivepipe/hivepipe/storage"
)

// Cut is the set of data files that had been published when an entry was the
// head. Its size does not depend on their number. Its JSON form is part of a
// follower's stored position.
type Cut struct {
	Journal string `json:"journal,omitempty"`
	Seq     int64  `json:"seq,omitempty"`
	// Open has the Files of each claim that could commit more.
	Open map[int64]int64 `json:"open,omitempty"`
	// Except has, by claim, the sorted numbers of files that were committed
	// but not yet in their partition.
	Except map[int64][]int64 `json:"except,omitempty"`
}

// Knows reports whether the cut can tell if it has a file.
func (c Cut) Knows(n Name) bool { return c.Journal != "" && n.Journal == c.Journal && !n.Merged }

// Has reports whether a file is in the cut.
func (c Cut) Has(n Name) bool {
	files, open := c.Open[n.Claim]
	_, excepted := slices.BinarySearch(c.Except[n.Claim], n.Number)
	return c.Knows(n) && n.Claim <= c.Seq && (!open || n.Number < files) && !excepted
}

// Cut returns the cut at a head, which has every file of an earlier one.
func (l *Log) Cut(ctx context.Context, head *State, earlier Cut) (Cut, error) {
	if head.ID == earlier.Journal && head.Seq < earlier.Seq {
		return Cut{}, l.damaged("it went back from entry %d to %d: it was replaced by an older copy", earlier.Seq, head.Seq)
	}
	c := Cut{Journal: head.ID, Seq: head.Seq, Open: map[int64]int64{}, Except: map[int64][]int64{}}
	for _, claim := range head.Claims {
		c.Open[claim.ID] = claim.Files
	}
	wanted := func(location string) (Name, bool) {
		name, _ := ParseName(storage.Base(location))
		return name, c.Knows(name) && !earlier.Has(name)
	}
	var absent []string
	for _, m := range head.Actions.Publish {
		if _, ok := wanted(m.To); !ok || m.Partition == Unrelated {
			continue
		}
		if _, err := l.fs.Stat(ctx, m.To); errors.Is(err, fs.ErrNotExist) {
			absent = append(absent, m.To)
		} else if err != nil {
			return Cut{}, err
		}
	}
	for _, m := range head.Waiting {
		absent = append(absent, m.To)
	}
	for _, p := range head.Pending {
		absent = append(absent, p.Guessed...)
	}
	for _, location := range absent {
		if name, ok := wanted(location); ok {
			c.Except[name.Claim] = append(c.Except[name.Claim], name.Number)
		}
	}
	for _, numbers := range c.Except {
		slices.Sort(numbers)
	}
	return c, nil
}

// Gained returns the partitions whose files may be in the cut at head but not
// in that at earlier. It returns nil if the entries between are no longer kept.
func (l *Log) Gained(ctx context.Context, earlier, head *State) (map[string]bool, error) {
	if earlier.ID != head.ID || head.Seq-earlier.Seq >= l.keep {
		return nil, nil
	}
	entries := []*State{earlier, head}
	for seq := earlier.Seq + 1; seq < head.Seq; seq++ {
		data, err := storage.ReadFile(ctx, l.fs, storage.Join(l.entryDir(seq), entryFile))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		s, err := decode(data, seq)
		if err != nil {
			return nil, l.damaged("entry %d: %v", seq, err)
		}
		entries = append(entries, s)
	}
	if len(entries) > 2 {
		if dir, err := l.list(ctx); err != nil || !l.trusts(dir, earlier.Seq+1) {
			return nil, err
		}
	}
	gained := map[string]bool{}
	for _, s := range entries {
		for _, m := range s.Unpublished() {
			gained[m.Partition] = true
		}
		for _, p := range s.Pending {
			gained[p.Partition] = gained[p.Partition] || len(p.Guessed) > 0
		}
	}
	return gained, nil
}
