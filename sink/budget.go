package sink

import (
	"cmp"
	"slices"
)

// A partition is cold once coldAfter batches have had no row for it. One with
// less than coldBytes is not worth the risk of a second file.
const (
	coldAfter = 64
	coldBytes = 32 << 10
)

// relieve frees memory after a Write. Over the budget it moves the fullest
// partitions into their files, and other writers wait for that. Well under it,
// it now and then does so with those that the stream has left behind, which
// makes a backfill no larger than a live stream.
func (s *Sink) relieve(tick int64) error {
	budget := s.opts.Memory / 2
	if used := s.used.Load(); used <= budget && (tick%(coldAfter/4) != 0 || used <= budget/8) {
		return nil
	}
	s.relief.Lock()
	defer s.relief.Unlock()
	over := s.used.Load() > budget
	for _, c := range s.fullest() {
		cold := tick-c.part.written.Load() > coldAfter && c.memory >= coldBytes
		if over = over && s.used.Load() > budget/4*3; !over && !cold {
			continue
		}
		if err := s.drain(c.part); err != nil {
			return err
		}
	}
	return nil
}

type candidate struct {
	part   *part
	memory int64
}

func (s *Sink) fullest() []candidate {
	s.partsMu.Lock()
	defer s.partsMu.Unlock()
	var all []candidate
	for _, p := range s.parts {
		if memory := p.memory.Load(); memory > 0 {
			all = append(all, candidate{p, memory})
		}
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.memory, a.memory), cmp.Compare(a.part.path, b.part.path))
	})
	return all
}
