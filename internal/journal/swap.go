package journal

import (
	"slices"
	"time"
)

// Dirty is a partition that has gained files since it was last compacted.
type Dirty struct {
	Partition string `json:"partition"`
	// Seq and Written are the entry that last added files, and its time.
	Seq     int64     `json:"seq"`
	Written time.Time `json:"written"`
	// Ends is when the partition's time ends, if it has one.
	Ends time.Time `json:"ends,omitzero"`
	// Complete is set once the partition's policies have run.
	Complete bool `json:"complete,omitempty"`
}

// Phase is how far a [Swap] has come.
type Phase string

// The phases, in order. Each says where the catalog should point.
const (
	// Leaving: the side directory is whole, and the partition goes there.
	Leaving Phase = "leaving"
	// Away: it points there, and queries that began at home are finishing.
	Away Phase = "away"
	// Replacing: this entry's actions replace the files at home.
	Replacing Phase = "replacing"
	// Returning: home is whole, and the partition goes back.
	Returning Phase = "returning"
	// Back: it points home, and queries that began at the side are finishing.
	Back Phase = "back"
)

// HoldsFiles reports whether the partition should point at the side
// directory, so that new files must wait.
func (p Phase) HoldsFiles() bool { return p == Leaving || p == Away || p == Replacing }

// Swap replaces the files of a registered partition while readers are sent to
// a copy in a side directory. It belongs to no writer: any may take its next step.
type Swap struct {
	// ID is the claim that made the merged files.
	ID        int64     `json:"id"`
	Partition string    `json:"partition"`
	Home      string    `json:"home"`
	Side      string    `json:"side"`
	Phase     Phase     `json:"phase"`
	Since     time.Time `json:"since"`
	// Grace is how long Away and Back last.
	Grace time.Duration `json:"grace"`

	// Inputs are the files at home that Outputs replace, and Kept the others.
	Inputs  []Removal `json:"inputs,omitempty"`
	Kept    []Removal `json:"kept,omitempty"`
	Outputs []Move    `json:"outputs,omitempty"`
	// Copies are the names of the files that the swap put in Side.
	Copies []string `json:"copies"`
}

// Swap returns the swap of a partition, or nil.
func (s *State) Swap(partition string) *Swap {
	if i := slices.IndexFunc(s.Swaps, func(w Swap) bool { return w.Partition == partition }); i >= 0 {
		return &s.Swaps[i]
	}
	return nil
}

// Return sends a swapped partition home, whether or not its files have been
// replaced, and lets the waiting files go there.
func (s *State) Return(partition string) {
	swap := s.Swap(partition)
	if swap == nil || !swap.Phase.HoldsFiles() {
		return
	}
	swap.Phase, swap.Since, swap.Inputs, swap.Kept, swap.Outputs = Returning, s.Time, nil, nil, nil
	s.Waiting = slices.DeleteFunc(s.Waiting, func(m Move) bool {
		if m.Partition == partition {
			s.Actions.Publish = append(s.Actions.Publish, m)
		}
		return m.Partition == partition
	})
}

// MergeLease is how long a compaction that has not been heard of keeps others
// from starting on its files by themselves.
const MergeLease = 2 * time.Minute

// Merging reports whether a compaction is at work on a location.
func (s *State) Merging(location string, now time.Time) bool {
	return slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Merges == location && now.Sub(c.Seen) < MergeLease })
}

// ClaimMerge makes a claim to merge the files at a location, and retires any
// other, so that two compactions never replace the same file.
func (s *State) ClaimMerge(location string) {
	for _, c := range slices.Clone(s.Claims) {
		if c.Merges == location {
			s.Retire(c.ID)
		}
	}
	s.Claim(Takeover{})
	s.Claims[len(s.Claims)-1].Merges = location
}

// Ripe returns the dirty partitions to compact now: those that are complete,
// and those that have been quiet for so long.
func (s *State) Ripe(now time.Time, quiet time.Duration) []Dirty {
	busy := s.Held()
	for _, p := range s.Pending {
		busy[p.Partition] = busy[p.Partition] || !p.Synced
	}
	return slices.DeleteFunc(slices.Clone(s.Dirty), func(d Dirty) bool {
		complete := d.Complete && !d.Ends.IsZero() && !s.Watermark.Before(d.Ends)
		return !complete && now.Sub(d.Written) < quiet || busy[d.Partition] || s.Swap(d.Partition) != nil
	})
}

// Clean records that compaction has dealt with the files that a partition had
// at entry seq. It reports whether the partition was dirty, and is no longer.
func (s *State) Clean(partition string, seq int64) bool {
	n := len(s.Dirty)
	s.Dirty = slices.DeleteFunc(s.Dirty, func(d Dirty) bool { return d.Partition == partition && d.Seq <= seq })
	return len(s.Dirty) < n
}

// soil marks partitions as having gained files in this entry.
func (s *State) soil(partitions []Pending) {
	at := make(map[string]int, len(s.Dirty))
	for i, d := range s.Dirty {
		at[d.Partition] = i
	}
	for _, p := range partitions {
		d := Dirty{Partition: p.Partition, Seq: s.Seq, Written: s.Time, Ends: p.Ends}
		if i, ok := at[p.Partition]; ok {
			s.Dirty[i] = d
		} else if p.Partition != "" {
			s.Dirty = append(s.Dirty, d)
		}
	}
}

// ripen notes that the policies of partitions have run.
func (s *State) ripen(partitions []string) {
	slices.Sort(partitions)
	for i, d := range s.Dirty {
		if _, ok := slices.BinarySearch(partitions, d.Partition); ok {
			s.Dirty[i].Complete = true
		}
	}
}
