package kafka

import (
	"cmp"
	"context"
	"time"
)

const (
	// longPoll is how long a broker waits for a message before it answers.
	longPoll = 2 * time.Second

	minFetchBytes = 64 << 10
	maxFetchBytes = 16 << 20
	// When jobs share their memory, a fetch that is not known to have a backlog asks for
	// probeBytes at most, and one that is for crowdedBytes, if that is within its share.
	probeBytes   = 128 << 10
	crowdedBytes = 512 << 10
	// farRate is the bytes a second that fetches from a distant broker are sized for.
	farRate = 150 << 20
)

// nearFetch is the size of a fetch from a broker that is near. By default a
// response is then still in the processor's cache when it is decoded.
func nearFetch(readAhead int64) int64 { return min(readAhead/8, maxFetchBytes) }

// haul is what a fetch brought.
type haul uint8

const (
	gotNothing haul = iota
	gotAll
	gotPart // there is more
)

// pace is how much a fetcher asks for, and how often.
type pace struct {
	share         int64     // its part of the read-ahead, by the number of its partitions
	behind        bool      // the last fetch left messages
	began         time.Time // the last round
	roundTrip     time.Duration
	pause         time.Duration
	gathering     *gathering // nil unless it pauses or collects
	lastCollected int64      // bytes, in the last gathering
	quiet         int        // fetches in a row that brought nothing
	// throttle is how long the broker will not listen, as the client is over its quota (KIP-219).
	throttle time.Duration
}

// answeredIn notes how long a fetch took. The shortest tells the distance.
func (p *pace) answeredIn(took time.Duration) { p.roundTrip = min(cmp.Or(p.roundTrip, took), took) }

func (f *fetcher) setBehind(behind bool) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.fetchersBehind += btoi(behind) - btoi(f.behind)
	f.behind = behind
}

// awaitRoom waits until the read-ahead has room for a fetch, and returns its
// size. The read-ahead follows the traffic: it is for the fetchers that are behind.
func (f *fetcher) awaitRoom(ctx context.Context) (int, error) {
	f.lock.Lock()
	defer f.lock.Unlock()
	var size int64
	err := wait(ctx, &f.drained, func() bool {
		all := f.heldAll.Limit()
		budget, far := min(f.share, all), int64(0)
		if f.behind {
			budget = all / int64(f.fetchersBehind)
			// Two must fit, though rounded up: one is read while the next is under way.
			far = min(int64(f.roundTrip.Seconds()*farRate), budget*2/5, 2*maxFetchBytes)
		}
		size = max(min(budget/4, nearFetch(f.src.ReadAhead)), far, minFetchBytes)
		switch shared := f.sharesBudget(); {
		case shared && f.behind:
			// One response at a time will do, as the next arrives while other jobs have their turns.
			size = max(size, min(budget, crowdedBytes))
		case shared && (f.quiet > 0 || f.roundTrip == 0):
			size = min(size, probeBytes) // many may find a backlog at once
		}
		if f.gathering != nil {
			// Two responses, with room for rounding. More would only go cold while they wait.
			budget = min(budget, size*5/2)
			size = max(size, f.wholeCollection())
		}
		held := f.held[f.address]
		return (held == 0 || held+size <= budget) && f.heldAll.Held() < all
	})
	return int(size), err
}

// wholeCollection returns the size of a fetch that is likely to bring all that has
// gathered, or zero if there is no room for that. It spares the threads that each
// further response would wake. The session's lock is held.
func (f *fetcher) wholeCollection() int64 {
	room := min(f.share, f.heldAll.Limit()-f.heldAll.Held())
	size := min(room*4/5, maxFetchBytes) // its buffer is rounded up by a quarter at most
	if f.behind || f.sharesBudget() || f.lastCollected > size {
		return 0
	}
	return size
}

// sharesBudget reports whether the reader is one of a runner's many.
func (r *reader) sharesBudget() bool { return r.budget != nil && r.budget.Workers != nil }

// unreserve gives back the room that was counted for a response before it came.
func (s *session) unreserve(bytes int64) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.heldAll.Add(-bytes)
	s.drained.Broadcast()
}

// maxWait returns how long the broker may wait for a message. It answers as soon
// as it has one, so a longer wait delays nothing, and makes a quiet topic cheaper.
func (f *fetcher) maxWait() time.Duration {
	if f.gathering != nil {
		return 0 // a checkpoint may be waiting
	}
	return max(longPoll, toWholeSecond(min(time.Duration(f.quiet)*longPoll, f.src.Timeout/2)))
}
