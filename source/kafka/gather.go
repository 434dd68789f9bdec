package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/hivepipe/hivepipe/internal/retry"
)

// A fetch costs as much as a thousand rows, whatever it brings, and a process
// that has slept runs on cold caches. So a fetcher that has caught up lets
// messages gather at the broker, and collects them in one go. The pause is ours
// and not the broker's (fetch.min.bytes), so that a checkpoint can cut it short.
const (
	minPause = 50 * time.Millisecond
	maxPause = 10 * time.Second
	// A checkpoint waits for the collection, so the pause is kept to what takes about this long.
	briefCollection = 200 * time.Millisecond
	// What takes longer than this is a backlog, for which no checkpoint waits.
	longestCollection = time.Second
)

// pauses are the bounds of the time for which messages gather at a broker.
type pauses struct{ shortest, longest time.Duration }

func pausesFor(patience time.Duration) pauses {
	return pauses{minPause, max(min(patience, maxPause), minPause)}
}

// after returns the next pause, given the last and how long its messages took to collect.
func (p pauses) after(last, collection time.Duration) time.Duration {
	switch {
	case collection > briefCollection:
		last /= 2
	case collection < briefCollection/2:
		last *= 2
	}
	return max(min(last, p.longest), p.shortest)
}

// sinceMiss returns the bounds some time after a checkpoint gave up waiting for
// what had gathered. That left the table stale, so they fall at once and recover slowly.
func (p pauses) sinceMiss(elapsed time.Duration) pauses {
	p.longest = min(p.longest, max(p.longest/10, elapsed/100))
	return p
}

// gathering is a fetcher's pause, and the fetches that collect what came in it.
type gathering struct {
	cutShort  context.CancelFunc
	collected chan struct{}
	resumed   time.Time
	bytes     int64     // collected so far
	asked     time.Time // when it was first cut short, under the session's lock
}

// rest waits after a fetch until it is time for the next.
func (f *fetcher) rest(ctx context.Context, got haul, wasBehind bool) {
	collecting, took := f.gathering != nil, f.collectionTime()
	if got == gotPart && took < longestCollection {
		f.quiet = 0
		return
	}
	f.endGathering()
	switch {
	case got == gotAll || got == gotNothing && collecting && wasBehind:
		f.quiet, f.pause = 0, f.bounds().after(f.pause, took)
		f.gather(ctx)
	case got == gotPart:
		f.pause = 0
	case !collecting:
		f.quiet, f.pause = f.quiet+1, 0
		if left := minPause - time.Since(f.began); left > 0 { // the fetch did not wait
			_ = retry.Sleep(ctx, left)
		}
	}
}

func (s *session) bounds() pauses {
	s.lock.Lock()
	defer s.lock.Unlock()
	switch {
	case !s.caughtUp: // so the next checkpoint may come unannounced, as one that is taken by hand does
		return s.pauses.sinceMiss(0)
	case s.missed.IsZero():
		return s.pauses
	}
	return s.pauses.sinceMiss(time.Since(s.missed))
}

// noteMiss shortens the pauses. A collection may be quick and the job still
// too slow for it, because of its steps or of the jobs that share its workers.
func (s *session) noteMiss() {
	s.lock.Lock()
	s.missed = time.Now()
	s.lock.Unlock()
	s.endPauses()
}

// gather pauses. The fetcher then collects, until it calls endGathering.
func (f *fetcher) gather(ctx context.Context) {
	pause, cutShort := context.WithTimeout(ctx, f.pause)
	defer cutShort()
	f.gathering = &gathering{cutShort: cutShort, collected: make(chan struct{})}
	f.lock.Lock()
	f.gatherings[f.gathering] = true
	f.lock.Unlock()
	<-pause.Done()
	f.gathering.resumed = time.Now()
}

// collectionTime returns how long the fetcher has been collecting, apart from the
// round trip that any fetch takes. It is zero outside a gathering.
func (f *fetcher) collectionTime() time.Duration {
	if f.gathering == nil {
		return 0
	}
	return time.Since(f.gathering.resumed) - f.roundTrip
}

func (f *fetcher) endGathering() {
	if f.gathering == nil {
		return
	}
	f.lock.Lock()
	defer f.lock.Unlock()
	delete(f.gatherings, f.gathering)
	close(f.gathering.collected)
	f.lastCollected, f.gathering = f.gathering.bytes, nil
}

// endPauses returns the gatherings that are worth waiting for. One that was cut
// short long ago is not: its broker is silent, or there is no room for its messages.
func (s *session) endPauses() (gatherings []*gathering) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.caughtUp = true
	for g := range s.gatherings {
		g.cutShort()
		if g.asked.IsZero() {
			g.asked = time.Now()
		}
		if time.Since(g.asked) < longestCollection {
			gatherings = append(gatherings, g)
		}
	}
	return gatherings
}

// CatchUp is that of source.Capabilities. A fetcher that is not gathering has
// nothing to add: it has a backlog, or has asked already.
func (r *reader) CatchUp(ctx context.Context) map[string]int64 {
	s := r.current()
	if s == nil {
		return nil
	}
	gatherings := s.endPauses()
	if len(gatherings) == 0 {
		return nil
	}
	context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.noteMiss()
		}
	})
	for _, g := range gatherings {
		select {
		case <-g.collected:
		case <-ctx.Done():
		}
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	offsets := make(map[string]int64, len(s.cursors))
	for _, c := range s.cursors {
		offsets[c.split] = c.queuedTo
	}
	return offsets
}
