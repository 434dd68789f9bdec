package journal

import (
	"slices"
	"time"
)

// Wait is what a pending partition's policies wait for.
type Wait string

// The things waited for.
const (
	ForNothing   Wait = "nothing"   // they run at once
	ForClock     Wait = "clock"     // until the time is At
	ForWatermark Wait = "watermark" // until the table's watermark reaches At
	ForEnd       Wait = "end"       // until the input ends
	Never        Wait = "never"     // the partition is only synced
)

// Pending is a partition that has gained files since its policies last ran.
type Pending struct {
	// Pipeline is empty if any writer may finish the partition.
	Pipeline  string `json:"pipeline,omitempty"`
	Partition string `json:"partition"`
	Location  string `json:"location"`
	// Seq is the entry that last added files, and Since when the first did.
	Seq   int64     `json:"seq"`
	Since time.Time `json:"since"`

	Wait Wait      `json:"wait"`
	At   time.Time `json:"at,omitzero"`
	// Ends is when the partition's time ends, if it has one.
	Ends time.Time `json:"ends,omitzero"`
	// Register is set if the partition is registered without waiting.
	Register bool `json:"register,omitempty"`
	// Synced is set once the catalog reflects the files of entry Seq.
	Synced bool `json:"synced,omitempty"`
	// Guessed holds files that went to the partition's default location while
	// the catalog could not say whether it has another.
	Guessed []string `json:"guessed,omitempty"`
}

type pendingKey struct{ pipeline, partition string }

func (p Pending) key() pendingKey { return pendingKey{p.Pipeline, p.Partition} }

func index(pending []Pending) map[pendingKey]int {
	at := make(map[pendingKey]int, len(pending))
	for i, p := range pending {
		at[p.key()] = i
	}
	return at
}

// Await records that partitions gained files in this entry.
func (s *State) Await(partitions []Pending) {
	at := index(s.Pending)
	for _, p := range partitions {
		p.Seq, p.Since = s.Seq, s.Time
		i, known := at[p.key()]
		if !known {
			s.Pending = append(s.Pending, p)
			continue
		}
		old := s.Pending[i]
		p.Since, p.Guessed = old.Since, slices.Concat(old.Guessed, p.Guessed)
		if p.Wait == ForClock && old.Wait == ForClock {
			p.At = old.At // the delay runs from the first file
		}
		s.Pending[i] = p
	}
}

// Due reports whether what p waits for has come. A zero watermark is none.
func (p Pending) Due(now, watermark time.Time) bool {
	switch p.Wait {
	case ForNothing:
		return true
	case ForClock:
		return !now.Before(p.At)
	case ForWatermark:
		return !watermark.IsZero() && !watermark.Before(p.At)
	}
	return false
}

// Settle records that the catalog reflects the synced partitions, and that
// the policies of the done ones have run. A partition that has gained files
// since it was read stays as it is. Settle reports whether anything changed.
func (s *State) Settle(synced, done []Pending) bool {
	syncedAt, doneAt := index(synced), index(done)
	changed := false
	var complete []string
	kept := s.Pending[:0]
	for _, p := range s.Pending {
		if i, ok := syncedAt[p.key()]; ok && synced[i].Seq == p.Seq && !p.Synced {
			p.Synced, p.Guessed, changed = true, nil, true
		}
		if i, ok := doneAt[p.key()]; ok && done[i].Seq == p.Seq {
			complete, changed = append(complete, p.Partition), true
		} else if !p.Synced || p.Wait != Never {
			kept = append(kept, p)
		}
	}
	s.Pending = kept
	s.ripen(complete)
	return changed
}

// Orphan hands the pending partitions of a pipeline to whoever writes next,
// and returns their names. One that another pipeline is filling is left to that.
func (s *State) Orphan(pipeline string) (partitions []string) {
	filling := map[string]bool{}
	var orphans []Pending
	s.Pending = slices.DeleteFunc(s.Pending, func(p Pending) bool {
		if p.Pipeline == pipeline {
			orphans = append(orphans, p)
		} else if p.Wait == ForWatermark {
			filling[p.Partition] = true
		}
		return p.Pipeline == pipeline
	})
	for i := range orphans {
		p := &orphans[i]
		if p.Pipeline, p.Synced = "", false; filling[p.Partition] {
			p.Wait = Never
		} else if p.Wait != Never {
			p.Wait = ForNothing
		}
		partitions = append(partitions, p.Partition)
	}
	s.Await(orphans)
	return partitions
}
