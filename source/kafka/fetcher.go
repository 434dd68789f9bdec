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

// fetcher fetches from one broker, one request at a time. Every request names
// all its partitions, so that waiting for a quiet one never delays a busy one.
type fetcher struct {
	*session
	pace
	address  string
	layout   layout
	mine     []*cursor // the one that has waited longest for data comes first
	lagging  int       // how many of them the last fetch left with more to read
	inflater inflater
}

func (f *fetcher) run(ctx context.Context) error {
	defer f.setBehind(false)
	defer f.endGathering()
	backoff := retry.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for len(f.mine) > 0 {
		wasBehind := f.behind
		f.began = time.Now()
		got, err := f.round(ctx)
		f.setBehind(got == gotPart)
		f.mine = slices.DeleteFunc(f.mine, func(c *cursor) bool { return c.ended })
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !transient(err):
			return fmt.Errorf("kafka: %w", err)
		case err != nil:
			f.troubled(err, f.mine...)
			f.endGathering()
			_ = backoff.Wait(ctx) // the next round looks at ctx
		case f.throttle > 0:
			f.endGathering()
			_ = retry.Sleep(ctx, f.throttle)
			f.throttle = 0
		default:
			backoff.Reset()
			f.rest(ctx, got, wasBehind)
		}
	}
	return nil
}

// round waits for room and fetches once.
func (f *fetcher) round(ctx context.Context) (haul, error) {
	size, err := f.awaitRoom(ctx)
	if err == nil {
		err = f.seek(ctx)
	}
	if err == nil {
		err = f.checkEpochs(ctx)
	}
	if err != nil {
		return gotNothing, err
	}
	req, err := f.newRequest(ctx)
	if err != nil {
		return gotNothing, err
	}
	wants := f.plan(req, size)
	if len(wants) == 0 {
		return gotNothing, nil
	}
	if f.behind {
		defer f.expect()()
	}
	// The response to a backlog is as good as here, so other jobs must not count on its room.
	coming := int64(size * btoi(f.behind && f.sharesBudget()))
	f.heldAll.Add(coming)
	answers, response, err := f.fetch(ctx, req, wants)
	f.unreserve(coming)
	if err != nil {
		return gotNothing, err
	}
	defer f.release(response)
	if err := f.checkSums(ctx, answers); err != nil {
		return gotNothing, err
	}
	got, err := f.distribute(ctx, answers, response)
	if f.gathering != nil {
		f.gathering.bytes += int64(len(response.bytes))
	}
	// A collection that has reached the end of every partition is over, however much it brought.
	over := f.gathering != nil && f.lagging == 0
	if len(response.bytes) > size/2 && !over {
		got = gotPart
	}
	return got, err
}

// distribute hands each partition its part of a response.
func (f *fetcher) distribute(ctx context.Context, answers []fetched, response *buffer) (got haul, _ error) {
	served := map[*cursor]bool{}
	var strayed []*cursor
	f.lagging = 0
	for _, a := range answers {
		c := a.cursor
		before, cutShort := c.offset, c.batch
		switch err := brokerError(a.ErrorCode); {
		case c.state.seek != nil: // it has just been rewound
		case errors.Is(err, kafkago.OffsetOutOfRange):
			strayed = append(strayed, c)
		case err != nil && transient(err):
			f.postpone(c, err)
		case err != nil:
			return gotNothing, fmt.Errorf("%v: %w", c.partitionID, err)
		default:
			if err := f.accept(a, response); err != nil {
				return gotNothing, fatalf("%v: %w", c.partitionID, err)
			}
			served[c] = c.offset > before
			more := c.offset < a.readable()
			f.lagging += btoi(more)
			if c.batch > cutShort || served[c] && more {
				got = gotPart
			} else if served[c] {
				got = max(got, gotAll)
			}
		}
	}
	// A broker fills its response in the order asked.
	slices.SortStableFunc(f.mine, func(a, b *cursor) int { return btoi(served[a]) - btoi(served[b]) })
	return got, f.recover(ctx, strayed)
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// newRequest returns a fetch of a version that the broker and our topics allow.
func (f *fetcher) newRequest(ctx context.Context) (*kmsg.FetchRequest, error) {
	ctx, cancel := f.cluster.brief(ctx)
	defer cancel()
	req := kmsg.NewPtrFetchRequest()
	req.MinBytes, req.IsolationLevel = 1, int8(readCommitted)
	err := f.cluster.negotiate(ctx, f.address, req)
	if slices.ContainsFunc(f.mine, func(c *cursor) bool { return f.layout[c.topic].id == topicID{} }) {
		req.Version = min(req.Version, 12)
	}
	return req, err
}

// want is what to ask of one partition: at most limit bytes from offset on.
type want struct {
	cursor *cursor
	offset int64
	limit  int
}

// plan sets a request's limits for a response of about size bytes, and returns what to ask for.
func (f *fetcher) plan(req *kmsg.FetchRequest, size int) []want {
	// Leave room for the headers, so that the buffer is of the same size class.
	size = max(size-1024-64*len(f.mine), size/2)
	req.MaxBytes, req.MaxWaitMillis = int32(size), int32(f.maxWait().Milliseconds())
	each := max(size/len(f.mine), 1024)
	if req.Version >= 3 { // before that there is no limit on the whole
		each = max(size/cmp.Or(f.lagging, len(f.mine)), f.chunk.bytes) // so that chunks can be whole
	}
	wants := make([]want, 0, len(f.mine))
	now, total := time.Now(), 0
	for _, c := range f.mine {
		if c.state.seek != nil || !c.epochChecked || now.Before(c.retryAt) {
			req.MaxWaitMillis = min(req.MaxWaitMillis, 200)
			continue
		}
		if !c.verified {
			req.MaxWaitMillis = 0
		}
		// What is cut short is fetched again, so ask for several batches at once.
		limit := max(each, c.batch, min(4*c.batch, size))
		total += limit
		if req.Version < 3 && total > 2*size && len(wants) > 0 {
			limit, c.batch = each, 0 // its turn will come
		}
		wants = append(wants, want{c, c.offset, limit})
	}
	return wants
}

// fetched is a partition's part of a response.
type fetched struct {
	cursor *cursor
	*kmsg.FetchResponseTopicPartition
}

// readable returns the offset up to which the partition can be read now.
func (a fetched) readable() int64 {
	if a.LastStableOffset >= 0 {
		return a.LastStableOffset
	}
	return a.HighWatermark
}

// fetchKey names a partition in a response, which has the topic's name or its id.
type fetchKey struct {
	name  string
	id    topicID
	index int32
}

// fetch sends a request. The answers point into the buffer, which the caller releases.
func (f *fetcher) fetch(ctx context.Context, req *kmsg.FetchRequest, wants []want) ([]fetched, *buffer, error) {
	asked := make(map[fetchKey]*cursor, len(wants))
	for _, w := range wants {
		c, id := w.cursor, f.layout[w.cursor.topic].id
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != c.topic {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: c.topic, TopicID: id})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes, p.CurrentLeaderEpoch = c.index, w.offset, int32(w.limit), c.leader.epoch
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p)
		if req.Version >= 13 {
			asked[fetchKey{id: id, index: c.index}] = c
		} else {
			asked[fetchKey{name: c.topic, index: c.index}] = c
		}
	}
	ctx, cancel := context.WithTimeout(ctx, f.src.Timeout+f.maxWait())
	defer cancel()
	began := time.Now()
	res, bytes, err := send[*kmsg.FetchResponse](ctx, f.cluster.client, f.address, req)
	if err != nil {
		return nil, nil, err
	}
	f.answeredIn(time.Since(began))
	if millis, clientWaits := res.Throttle(); clientWaits {
		f.throttle = time.Duration(millis) * time.Millisecond
	}
	if err := brokerError(res.ErrorCode); err != nil {
		return nil, nil, fmt.Errorf("broker %s: %w", f.address, err)
	}
	answers := make([]fetched, 0, len(wants))
	for _, t := range res.Topics {
		for i, p := range t.Partitions {
			if c := asked[fetchKey{t.Topic, t.TopicID, p.Partition}]; c != nil {
				answers = append(answers, fetched{c, &t.Partitions[i]})
			}
		}
	}
	return answers, f.hold(f.address, bytes), nil
}

// accept queues the whole batches of a partition's response.
func (f *fetcher) accept(a fetched, response *buffer) error {
	c := a.cursor
	found, err := f.scan(a.RecordBatches, c.offset, c.stop, a.AbortedTransactions)
	if err != nil {
		return err
	}
	if found.cutShort > 0 {
		c.batch = found.cutShort
	}
	if found.next > c.offset {
		last, err := f.inflater.holderOf(found.last, found.next-1)
		if err != nil {
			return err
		}
		c.state = c.state.after(last, found.next)
		f.advance(c, found.next, found.segment(response))
	}
	f.healthy(c)
	return nil
}

// postpone leaves a partition out of the next requests.
func (f *fetcher) postpone(c *cursor, cause error) {
	c.retryAt = time.Now().Add(c.backoff.Next())
	f.troubled(cause, c)
}
