package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
)

// What ListOffsets takes in place of a time.
const (
	askLatest   = -1
	askEarliest = -2
)

// isolation says whether the end of a log is before or after open transactions.
type isolation int8

const (
	readUncommitted isolation = iota
	readCommitted
)

var errNoLeader = errors.New("it has no leader")

// listOffsets puts a question to the leader of each partition, in one request
// for each broker. It returns the answers that it got, and an error if any is
// missing. A time after the last message gives the end of the log.
func (c *cluster) listOffsets(ctx context.Context, l layout, level isolation, asks map[partitionID]int64) (map[partitionID]int64, error) {
	// The end comes first, so that what is produced meanwhile is not before it.
	ends := map[partitionID]int64{}
	for p, ask := range asks {
		if ask >= 0 {
			ends[p] = askLatest
		}
	}
	ends, endErr := c.askLeaders(ctx, l, level, ends)
	offsets, err := c.askLeaders(ctx, l, level, asks)
	for p, offset := range offsets {
		if end, ok := ends[p]; offset < 0 && ok {
			offsets[p] = end
		} else if offset < 0 {
			delete(offsets, p)
			err = worse(err, worse(fmt.Errorf("%v: %w", p, kafkago.OffsetNotAvailable), endErr))
		}
	}
	return offsets, err
}

func worse(a, b error) error { return retry.Worse(a, b, transient) }

func (c *cluster) askLeaders(ctx context.Context, l layout, level isolation, asks map[partitionID]int64) (map[partitionID]int64, error) {
	var failure error
	byLeader := map[string]map[string][]kmsg.ListOffsetsRequestTopicPartition{}
	for p, ask := range asks {
		leader := l.leader(p)
		if leader.address == "" {
			failure = fmt.Errorf("%v: %w", p, errNoLeader)
			continue
		}
		if byLeader[leader.address] == nil {
			byLeader[leader.address] = map[string][]kmsg.ListOffsetsRequestTopicPartition{}
		}
		byLeader[leader.address][p.topic] = append(byLeader[leader.address][p.topic], kmsg.ListOffsetsRequestTopicPartition{
			Partition: p.index, CurrentLeaderEpoch: leader.epoch, Timestamp: ask, MaxNumOffsets: 1,
		})
	}
	offsets := make(map[partitionID]int64, len(asks))
	var mu sync.Mutex
	var wg sync.WaitGroup
	for address, topics := range byLeader {
		wg.Go(func() {
			answers, err := c.askLeader(ctx, address, level, topics)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(offsets, answers)
			failure = worse(failure, err)
		})
	}
	wg.Wait()
	return offsets, failure
}

func (c *cluster) askLeader(ctx context.Context, address string, level isolation, topics map[string][]kmsg.ListOffsetsRequestTopicPartition) (map[partitionID]int64, error) {
	ctx, cancel := c.brief(ctx)
	defer cancel()
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = int8(level)
	if err := c.negotiate(ctx, address, req); err != nil {
		return nil, err
	}
	for name, partitions := range topics {
		if req.Version == 0 && partitions[0].Timestamp >= 0 {
			return nil, fatalf("broker %s cannot look up a time: that takes Kafka 0.10.1", address)
		}
		req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: name, Partitions: partitions})
	}
	res, _, err := send[*kmsg.ListOffsetsResponse](ctx, c.client, address, req)
	if err != nil {
		return nil, err
	}
	offsets := map[partitionID]int64{}
	for _, t := range res.Topics {
		for _, p := range t.Partitions {
			id := partitionID{t.Topic, p.Partition}
			switch {
			case p.ErrorCode != 0:
				err = worse(err, fmt.Errorf("%v: %w", id, brokerError(p.ErrorCode)))
			case len(p.OldStyleOffsets) > 0:
				offsets[id] = p.OldStyleOffsets[0]
			default:
				offsets[id] = p.Offset
			}
		}
	}
	return offsets, err
}

// askCoordinator calls ask with the coordinator of the user's group.
func (r *reader) askCoordinator(ctx context.Context, ask func(ctx context.Context, address string) error) error {
	address, err := r.cluster.coordinator(ctx, r.src.Group)
	if err == nil {
		ctx, cancel := r.cluster.brief(ctx)
		defer cancel()
		err = ask(ctx, address)
	}
	if err != nil {
		return fmt.Errorf("group %s: %w", r.src.Group, err)
	}
	return nil
}

// groupOffsets returns the offsets that the user's group has committed.
func (r *reader) groupOffsets(ctx context.Context, partitions []partitionID) (map[partitionID]int64, error) {
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group = r.src.Group
	for i, p := range partitions {
		if i == 0 || p.topic != partitions[i-1].topic {
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.topic})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, p.index)
	}
	offsets := map[partitionID]int64{}
	ask := func(ctx context.Context, address string) error {
		res, err := call[*kmsg.OffsetFetchResponse](ctx, r.cluster.client, address, req)
		if err != nil {
			return err
		}
		if err = brokerError(res.ErrorCode); errors.Is(err, kafkago.GroupIdNotFound) {
			return nil
		}
		for _, t := range res.Topics {
			for _, p := range t.Partitions {
				if err = worse(err, brokerError(p.ErrorCode)); p.ErrorCode == 0 && p.Offset >= 0 {
					offsets[partitionID{t.Topic, p.Partition}] = p.Offset
				}
			}
		}
		return err
	}
	return offsets, r.cluster.patiently(ctx, r.src.Timeout, func() error { return r.askCoordinator(ctx, ask) })
}

// Acknowledge commits offsets to the user's group, as one who is not a member.
func (r *reader) Acknowledge(ctx context.Context, positions map[string]source.Position) error {
	if r.src.Group == "" {
		return nil
	}
	r.mu.Lock()
	topics := r.topics
	r.mu.Unlock()
	byTopic := map[string][]kmsg.OffsetCommitRequestTopicPartition{}
	for id, position := range positions {
		p, ours := r.parseSplit(id)
		state, err := parseState(position.State)
		if t, read := topics[p.topic]; !ours || !read || err != nil || state.seek != nil || !state.isIn(t.id) {
			continue
		}
		commit := kmsg.NewOffsetCommitRequestTopicPartition()
		commit.Partition, commit.Offset, commit.Metadata = p.index, position.Offset, new(string)
		byTopic[p.topic] = append(byTopic[p.topic], commit)
	}
	if len(byTopic) == 0 {
		return nil
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = r.src.Group
	for name, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, Partitions: partitions})
	}
	ask := func(ctx context.Context, address string) error {
		res, err := call[*kmsg.OffsetCommitResponse](ctx, r.cluster.client, address, req)
		if err != nil {
			return err
		}
		for _, t := range res.Topics {
			for _, p := range t.Partitions {
				err = worse(err, brokerError(p.ErrorCode))
			}
		}
		if errors.Is(err, kafkago.UnknownMemberId) || errors.Is(err, kafkago.IllegalGeneration) || errors.Is(err, kafkago.RebalanceInProgress) {
			return fatalf("offsets cannot be committed while other consumers are its members: %w", err)
		}
		return err
	}
	return r.cluster.patiently(ctx, r.src.Timeout/15, func() error { return r.askCoordinator(ctx, ask) })
}
