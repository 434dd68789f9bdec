package engine

import (
	"context"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/internal/panics"
	"github.com/hivepipe/hivepipe/source"
)

// maxCatchUp keeps a slow server from delaying a checkpoint for long.
const maxCatchUp = time.Second

func catchUpLimit(interval time.Duration) time.Duration { return min(interval/10, maxCatchUp) }

// catchUp waits while the workers process the records that the source has let
// gather, so that the checkpoint which is due has them.
func (a *attempt) catchUp(reading context.Context) {
	if a.can.CatchUp == nil {
		return
	}
	ctx, cancel := context.WithTimeout(reading, catchUpLimit(a.Interval))
	defer cancel()
	var goals map[string]int64
	panics.Guard(func() error {
		goals = a.can.CatchUp(ctx)
		return nil
	}, a.fail)
	for _, s := range a.splits {
		if offset, known := goals[s.ID]; known {
			a.passed.await(ctx, s, offset)
		}
	}
}

// passed is how far an attempt has processed each split.
type passed struct {
	mu      sync.Mutex
	offsets map[string]int64
	goals   map[*goal]bool
}

// goal is an offset that someone waits for a split to reach. It spares waking a thread for every batch.
type goal struct {
	split   string
	offset  int64
	reached chan struct{}
}

func (p *passed) note(b source.Batch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.offsets == nil {
		p.offsets = map[string]int64{}
	}
	p.offsets[b.Split] = max(p.offsets[b.Split], b.Next.Offset)
	for g := range p.goals {
		if g.split == b.Split && g.offset <= b.Next.Offset {
			close(g.reached)
			delete(p.goals, g)
		}
	}
}

// await waits until a split has come to an offset, or ctx is done.
func (p *passed) await(ctx context.Context, s source.Split, offset int64) {
	g := &goal{s.ID, offset, make(chan struct{})}
	if !p.set(g, s.Position.Offset) {
		return
	}
	select {
	case <-g.reached:
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.goals, g)
	}
}

// set adds a goal for a split that began at start, or reports false if it has been reached.
func (p *passed) set(g *goal, start int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset, read := p.offsets[g.split]
	if !read {
		offset = start
	}
	if offset >= g.offset {
		return false
	}
	if p.goals == nil {
		p.goals = map[*goal]bool{}
	}
	p.goals[g] = true
	return true
}
