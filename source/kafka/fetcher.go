package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/internal/retry"
)

const (
	// longPoll is how long a broker waits for a message before it answers.
	longPoll = 2 * time.Second
	// linger is the pause after catching up. It turns a trickle of messages
	// into a few batches a second.
	linger = 50 * time.Millisecond

	minFetchBytes     = 64 << 10
	maxFetchBytes     = 16 << 20
	minPartitionBytes = 256 << 10
)

// largestFetch is by default small enough that a response is still in the
// processor's cache when it is decoded. A distant broker wants a longer read-ahead.
func largestFetch(readAhead int64) int64 { return min(readAhead/8, maxFetchBytes) }

// fetcher fetches from one broker, one request at a time. Every request names
// all its partitions, so that waiting for a quiet one never delays a busy one.
type fetcher struct {
	*session
	address string
	layout  layout
	mine    []*cursor // the one that has waited longest for data comes first
	busy    int       // how many of them had messages at the last fetch
	behind  bool      // the last fetch left some
	budget  int64     // its part of the read-ahead
}

func (f *fetcher) run(ctx context.Context) error {
	backoff := retry.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for len(f.mine) > 0 {
		var err error
		f.behind, err = f.round(ctx)
		f.mine = slices.DeleteFunc(f.mine, func(c *cursor) bool { return c.ended })
		pause := linger
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !transient(err):
			return fmt.Errorf("kafka: %w", err)
		case err != nil:
			f.troubled(err, f.mine...)
			pause = backoff.Next()
		default:
			if backoff.Reset(); f.behind {
				continue
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return nil
}

// round waits for room and fetches once. It reports whether there is more.
func (f *fetcher) round(ctx context.Context) (behind bool, err error) {
	size := max(min(f.budget/4, largestFetch(f.src.ReadAhead)), minFetchBytes)
	f.lock.Lock()
	err = wait(ctx, &f.drained, func() bool {
		held := f.held[f.address]
		return (held == 0 || held+size <= f.budget) && f.heldAll < f.src.ReadAhead
	})
	f.lock.Unlock()
	if err != nil {
		return false, err
	}
	if err := f.seek(ctx); err != nil {
		return false, err
	}

	ctx, cancel := context.WithTimeout(ctx, f.src.Timeout+longPoll)
	defer cancel()
	req := kmsg.NewPtrFetchRequest()
	if err := f.cluster.negotiate(ctx, f.address, req); err != nil {
		return false, err
	}
	asked := f.fill(req, int(size))
	if len(asked) == 0 {
		return false, nil
	}
	if f.behind {
		defer f.expect()()
	}
	res, buffer, err := send[*kmsg.FetchResponse](ctx, f.cluster.client, f.address, req)
	if err != nil {
		return false, err
	}
	shared := f.hold(f.address, buffer)
	defer f.release(shared)
	if err := brokerError(res.ErrorCode); err != nil {
		return false, fmt.Errorf("broker %s: %w", f.address, err)
	}

	served := map[*cursor]bool{}
	var strayed []*cursor
	f.busy = 0
	for _, t := range res.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			c := asked[fetchKey{t.Topic, t.TopicID, p.Partition}]
			if c == nil {
				continue
			}
			before, cutShort := c.offset, c.batch
			switch err := brokerError(p.ErrorCode); {
			case errors.Is(err, kafkago.OffsetOutOfRange):
				strayed = append(strayed, c)
			case err != nil && transient(err):
				f.postpone(c, err)
			case err != nil:
				return false, fmt.Errorf("%v: %w", c.partitionID, err)
			default:
				if err := f.accept(c, p, shared); err != nil {
					return false, fatalf("%v: %w", c.partitionID, err)
				}
				served[c] = c.offset > before
				f.busy += btoi(before < readable(p))
				behind = behind || c.batch > cutShort || served[c] && c.offset < readable(p)
			}
		}
	}
	// A broker fills its response in the order asked.
	slices.SortStableFunc(f.mine, func(a, b *cursor) int { return btoi(served[a]) - btoi(served[b]) })
	return behind || int64(len(buffer)) > size/2, f.recover(ctx, strayed)
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// readable returns the offset up to which a partition can be read now.
func readable(p *kmsg.FetchResponseTopicPartition) int64 {
	if p.LastStableOffset >= 0 {
		return p.LastStableOffset
	}
	return p.HighWatermark
}

// fetchKey names a partition in a response, which has the topic's name or its id.
type fetchKey struct {
	name  string
	id    topicID
	index int32
}

// fill completes a negotiated request, for a response of about size bytes.
func (f *fetcher) fill(req *kmsg.FetchRequest, size int) map[fetchKey]*cursor {
	// Leave room for the headers, so that the buffer is of the same size class.
	size = max(size-1024-64*len(f.mine), size/2)
	req.MaxBytes, req.MinBytes, req.IsolationLevel = int32(size), 1, int8(readCommitted)
	req.MaxWaitMillis = int32(longPoll.Milliseconds())
	each := max(size/len(f.mine), 1024)
	if req.Version >= 3 { // before that there is no limit on the whole
		each = max(size/cmp.Or(f.busy, len(f.mine)), minPartitionBytes)
	}
	if slices.ContainsFunc(f.mine, func(c *cursor) bool { return f.layout[c.topic].id == topicID{} }) {
		req.Version = min(req.Version, 12)
	}

	asked := make(map[fetchKey]*cursor, len(f.mine))
	now, total := time.Now(), 0
	for _, c := range f.mine {
		if c.state.seek != nil || now.Before(c.retryAt) {
			req.MaxWaitMillis = min(req.MaxWaitMillis, 200)
			continue
		}
		if !c.verified {
			req.MaxWaitMillis = 0
		}
		// What is cut short is fetched again, so ask for several batches at once.
		limit := max(each, c.batch, min(4*c.batch, size))
		if total += limit; req.Version < 3 && total > 2*size && len(asked) > 0 {
			limit, c.batch = each, 0 // its turn will come
		}
		id := f.layout[c.topic].id
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != c.topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: c.topic, TopicID: id})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = c.index, c.offset, int32(limit)
		p.CurrentLeaderEpoch = f.layout.leader(c.partitionID).epoch
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
		if req.Version >= 13 {
			asked[fetchKey{id: id, index: c.index}] = c
		} else {
			asked[fetchKey{name: c.topic, index: c.index}] = c
		}
	}
	return asked
}

// accept queues the whole batches of a partition's response.
func (f *fetcher) accept(c *cursor, p *kmsg.FetchResponseTopicPartition, shared *response) error {
	found, err := scan(p.RecordBatches, c.offset, c.stop, p.AbortedTransactions, f.src.MaxBatchBytes)
	if err != nil {
		return err
	}
	if found.cutShort > 0 {
		c.batch = found.cutShort
	}
	if found.next > c.offset {
		f.advance(c, found.next, segment{response: shared, batches: found.batches, aborted: found.aborted})
	}
	f.healthy(c)
	return nil
}

// postpone leaves a partition out of the next requests.
func (f *fetcher) postpone(c *cursor, cause error) {
	c.retryAt = time.Now().Add(c.backoff.Next())
	f.troubled(cause, c)
}
