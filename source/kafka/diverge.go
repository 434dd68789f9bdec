package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A log may be cut, or replaced, and then grow past a position again. An offset
// alone cannot tell, so a position has a trail, which this file checks.

// checkEpochs asks a new leader whether its log holds all that the cursors have
// read (KIP-320). Fetches name the leader's epoch, so none reaches a later one unchecked.
func (f *fetcher) checkEpochs(ctx context.Context) error {
	unchecked := map[partitionID]*cursor{}
	for _, c := range f.mine {
		if c.epochChecked || c.state.seek != nil || time.Now().Before(c.retryAt) {
			continue
		}
		switch epoch := c.state.trailAt(c.offset).epoch; {
		case epoch < 0 || c.leader.epoch < 0:
			c.epochChecked = true
		case epoch < c.leader.epoch:
			unchecked[c.partitionID] = c
		case epoch > c.leader.epoch && c.state.topic != "":
			f.postpone(c, fmt.Errorf("the brokers name the leader of epoch %d, but messages of epoch %d have been read", c.leader.epoch, epoch))
		default: // a leader never cuts its own log
			c.epochChecked = true
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	res, err := f.askEpochEnds(ctx, unchecked)
	if errors.Is(err, errUnsupported) { // by a service that only speaks Kafka's protocol
		for _, c := range unchecked {
			c.epochChecked = true
		}
		return nil
	}
	if err != nil {
		return err
	}
	for _, t := range res.Topics {
		for _, end := range t.Partitions {
			c := unchecked[partitionID{t.Topic, end.Partition}]
			switch err := brokerError(end.ErrorCode); {
			case c == nil:
			case err != nil && transient(err):
				f.postpone(c, err)
			case err != nil:
				return fmt.Errorf("%v: %w", c.partitionID, err)
			case end.EndOffset >= 0 && end.EndOffset < c.offset:
				if err := f.diverged(c, markAt(end.EndOffset, end.LeaderEpoch)); err != nil {
					return f.abort(err)
				}
			default:
				// After two unclean elections an older epoch may reach past the position.
				// But compaction also removes epochs, and a start may be in one without messages.
				c.epochChecked, c.epochMissing = true, end.LeaderEpoch < c.state.trail.epoch
			}
		}
	}
	return nil
}

// askEpochEnds asks where the epoch of each cursor's trail ends in the leader's log.
func (f *fetcher) askEpochEnds(ctx context.Context, cursors map[partitionID]*cursor) (*kmsg.OffsetForLeaderEpochResponse, error) {
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for _, c := range cursors {
		byTopic[c.topic] = append(byTopic[c.topic], kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: c.index, CurrentLeaderEpoch: c.leader.epoch, LeaderEpoch: c.state.trail.epoch,
		})
	}
	req := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1}
	for name, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: name, Partitions: partitions})
	}
	ctx, cancel := f.cluster.brief(ctx)
	defer cancel()
	return call[*kmsg.OffsetForLeaderEpochResponse](ctx, f.cluster.client, f.address, req)
}

// diverged deals with a log that is no longer, from cut on, the one that was read.
func (f *fetcher) diverged(c *cursor, cut mark) error {
	if !f.src.SkipLost {
		return fmt.Errorf("kafka: %v: %w: the log was cut back to offset %d, as by an unclean leader election, after it had been read up to %d; "+setSkipLost+" to go on at %[3]d",
			c.partitionID, ErrLost, cut.offset, c.offset)
	}
	return f.rewind(c, cut, ErrLost)
}

// checkSums makes sure that new messages follow those that were read, where no
// id or epoch says so. It fetches the batch before them again, except in the middle
// of a backlog, where no topic could be created and filled between two fetches.
func (f *fetcher) checkSums(ctx context.Context, answers []fetched) error {
	var unchecked []*cursor
	for _, a := range answers {
		c := a.cursor
		recent := f.behind && time.Since(c.sumChecked) < time.Second
		doubtful := c.epochMissing || c.state.topic == "" && !recent
		if doubtful && len(a.RecordBatches) > 0 && c.state.trailAt(c.offset).sum != 0 {
			unchecked = append(unchecked, c)
		}
	}
	for limit := int64(16 << 10); len(unchecked) > 0; limit = min(2*limit, f.src.MaxBatchBytes) {
		left, err := f.compareSums(ctx, unchecked, int(limit))
		if err != nil {
			return err
		}
		if limit == f.src.MaxBatchBytes && len(left) == len(unchecked) {
			return fmt.Errorf("%v: %w", left[0].partitionID, kafkago.OffsetNotAvailable)
		}
		unchecked = left
	}
	return nil
}

// compareSums is one fetch of checkSums. It returns the cursors whose batches did not fit.
func (f *fetcher) compareSums(ctx context.Context, cursors []*cursor, limit int) (left []*cursor, _ error) {
	req, err := f.newRequest(ctx)
	if err != nil {
		return nil, err
	}
	req.MaxBytes = int32(max(nearFetch(f.src.ReadAhead), minFetchBytes))
	wants := make([]want, len(cursors))
	for i, c := range cursors {
		wants[i] = want{c, c.offset - 1, limit}
	}
	answers, response, err := f.fetch(ctx, req, wants)
	if err != nil {
		return nil, err
	}
	defer f.release(response)
	for _, a := range answers {
		c := a.cursor
		if err := brokerError(a.ErrorCode); errors.Is(err, kafkago.OffsetOutOfRange) {
			continue // retention has taken it
		} else if err != nil {
			return nil, fmt.Errorf("%v: %w", c.partitionID, err)
		}
		found, err := f.scan(a.RecordBatches, c.offset-1, c.offset, nil)
		if err == nil && found.last == nil {
			left = append(left, c)
			continue
		}
		var b batch
		if err == nil {
			b, err = f.inflater.holderOf(found.last, c.offset-1)
		}
		if err != nil {
			return nil, fatalf("%v: %w", c.partitionID, err)
		}
		c.sumChecked, c.epochMissing = time.Now(), false
		// Compaction rewrites or removes a batch, and then it proves nothing.
		if b.covers(c.offset-1) && b.whole() && b.checksum() != c.state.trail.sum {
			if err := f.mismatched(c); err != nil {
				return nil, f.abort(err)
			}
		}
	}
	return left, nil
}

// mismatched deals with a log whose batch before the position is not the one that was read.
func (f *fetcher) mismatched(c *cursor) error {
	evidence := fmt.Sprintf("the message before offset %d is not the one that was read", c.offset)
	switch {
	case c.state.topic == "":
		return f.replaced(c, evidence)
	case !f.src.SkipLost:
		return fmt.Errorf("kafka: %v: %w: %s, so the log was cut back, as by unclean leader elections, and no broker can tell how far; "+setSkipLost+" to go on at %d",
			c.partitionID, ErrLost, evidence, c.offset)
	}
	f.log.Warn("kafka log was cut back to an unknown offset, and has grown again", "topic", c.topic, "partition", c.index, "offset", c.offset)
	return nil
}

// replaced deals with a topic without an id that seems to be a new one.
func (f *fetcher) replaced(c *cursor, evidence string) error {
	if !f.src.RestartRecreated {
		return fmt.Errorf("kafka: %v: %s, so the log was cut short or %w; "+setRestartRecreated+" to read it from its beginning",
			c.partitionID, evidence, ErrRecreated)
	}
	return f.rewind(c, markFor(askEarliest), ErrRecreated)
}
