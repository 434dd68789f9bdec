package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/source"
)

// Sharing tunes the consumer group that the instances of one job join to deal
// out partitions. No offsets are committed to it.
type Sharing struct {
	// Group is its id. Empty means "<Source.Group>.hivepipe.<job>", where the
	// job is the table and pipeline. No other job may use it.
	Group string
	// SessionTimeout is how long the others wait for an instance that has
	// died. Brokers accept 6 s or more by default. Zero means 10 s, but for a
	// runner's jobs after the first 50 it means 45 s, with a Heartbeat of 12 s.
	SessionTimeout time.Duration
	// RebalanceTimeout is how long the others wait for a live instance to
	// commit and join again. Zero means 2 min.
	RebalanceTimeout time.Duration
	// Heartbeat is the time between signs of life. Zero means a third of
	// SessionTimeout, and at most 3 s.
	Heartbeat time.Duration
}

// share is one generation of the group, as one member has it.
type share struct {
	topics layout
	revoke context.CancelFunc
}

// member is the reader's membership of the group.
type member struct {
	*reader
	Sharing

	joining     sync.Mutex // guards the rest, which the heartbeat has while it runs
	coordinator string
	id          string
	generation  int32
	stopWatch   func()
}

func newMember(r *reader, consumer string) *member {
	m := &member{reader: r, Sharing: r.src.Sharing, stopWatch: func() {}}
	if m.Group == "" && consumer != "" {
		// With the user's group in front, a prefixed ACL covers both.
		if m.Group = "hivepipe." + consumer; r.src.Group != "" {
			m.Group = r.src.Group + "." + m.Group
		}
	}
	return m
}

// Join is that of source.Capabilities.
func (r *reader) Join(ctx context.Context) (source.Share, error) {
	m := r.member
	if m.Group == "" {
		return source.Share{}, errors.New("kafka: there is no group to join without Options.Consumer or Sharing.Group")
	}
	m.joining.Lock()
	defer m.joining.Unlock()
	m.stopWatch()

	nonce := rand.Text()
	var topics layout
	var mine []partitionID
	err := r.cluster.patiently(ctx, r.src.Timeout, func() (err error) {
		if topics, err = r.discover(ctx); err != nil {
			return err
		}
		for {
			mine, err = m.rebalance(ctx, topics, nonce)
			if !errors.Is(err, kafkago.MemberIDRequired) && !errors.Is(err, kafkago.RebalanceInProgress) {
				return m.explain(err)
			}
		}
	})
	if err != nil {
		return source.Share{}, err
	}

	revoked, revoke := context.WithCancel(context.Background())
	r.mu.Lock()
	r.share = &share{topics, revoke}
	r.mu.Unlock()
	watchCtx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { m.beat(watchCtx, revoke) })
	if r.fixed == nil {
		wg.Go(func() { m.watchTopics(watchCtx) })
	}
	m.stopWatch = func() {
		revoke()
		cancel()
		wg.Wait()
	}
	splits := make([]string, len(mine))
	for i, p := range mine {
		splits[i] = r.splitID(p)
	}
	return source.Share{Splits: splits, Revoked: revoked.Done()}, nil
}

// explain names the group in an error, and forgets what the error disproves.
func (m *member) explain(err error) error {
	if err == nil {
		return nil
	}
	m.coordinator = ""
	switch {
	case errors.Is(err, kafkago.UnknownMemberId):
		m.id = ""
	case errors.Is(err, kafkago.GroupAuthorizationFailed):
		err = fmt.Errorf("%w (allow it, or name another in Sharing.Group)", err)
	case errors.Is(err, kafkago.InvalidSessionTimeout):
		err = fmt.Errorf("Sharing.SessionTimeout of %v: %w", m.SessionTimeout, err)
	}
	return fmt.Errorf("group %s: %w", m.Group, err)
}

func askGroup[R kmsg.Response](ctx context.Context, m *member, timeout time.Duration, req kmsg.Request) (res R, err error) {
	if m.coordinator == "" {
		address, err := m.cluster.coordinator(ctx, m.Group)
		if err != nil {
			return res, err
		}
		m.coordinator = address
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	var watch sync.WaitGroup
	defer watch.Wait()
	defer cancel()
	// A rebalance may rightly take minutes, but not at a coordinator that has been replaced.
	if interval := m.src.Timeout / 6; timeout > interval {
		watch.Go(func() { m.watchCoordinator(ctx, interval, cancel) })
	}
	return call[R](ctx, m.cluster.client, m.coordinator, req)
}

func (m *member) watchCoordinator(ctx context.Context, interval time.Duration, replaced func()) {
	every(ctx, interval, func() bool {
		if address, err := m.cluster.coordinator(ctx, m.Group); err == nil && address != m.coordinator {
			replaced()
		}
		return true
	})
}

// rebalance takes part in one deal, and returns this member's partitions.
func (m *member) rebalance(ctx context.Context, topics layout, nonce string) ([]partitionID, error) {
	hello, err := json.Marshal(greeting{nonce, m.replica.id, m.replica.firstTurns(m.cluster.name(), topics)})
	if err != nil {
		return nil, err
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: slices.Sorted(maps.Keys(topics)), UserData: hello}
	patience := max(m.RebalanceTimeout, m.SessionTimeout) + m.src.Timeout
	joined, err := askGroup[*kmsg.JoinGroupResponse](ctx, m, patience, &kmsg.JoinGroupRequest{
		Group: m.Group, MemberID: m.id, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(m.SessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(m.RebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "hivepipe", Metadata: subscription.AppendTo(nil)}},
	})
	if err != nil {
		return nil, err
	}
	if joined.MemberID != "" {
		m.id = joined.MemberID
	}
	if err := brokerError(joined.ErrorCode); err != nil {
		return nil, err
	}
	m.generation = joined.Generation

	req := &kmsg.SyncGroupRequest{Group: m.Group, Generation: m.generation, MemberID: m.id, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol}
	if joined.LeaderID == m.id {
		if req.GroupAssignment, err = m.lead(ctx, topics, joined.Members); err != nil {
			return nil, err
		}
	}
	synced, err := askGroup[*kmsg.SyncGroupResponse](ctx, m, patience, req)
	if err != nil {
		return nil, err
	}
	if err := brokerError(synced.ErrorCode); err != nil {
		return nil, err
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(synced.MemberAssignment); err != nil {
		return nil, fmt.Errorf("malformed assignment: %w", err)
	}
	var mine []partitionID
	for _, t := range assignment.Topics {
		for _, index := range t.Partitions {
			mine = append(mine, partitionID{t.Topic, index})
		}
	}
	return mine, nil
}

// beat keeps the membership alive, also while a rebalance waits for it. A
// coordinator that cannot be reached revokes nothing: reading may as well go
// on, since the journal fences an instance that has been replaced.
func (m *member) beat(ctx context.Context, revoke func()) {
	failing := false
	every(ctx, m.Heartbeat, func() bool {
		res, err := askGroup[*kmsg.HeartbeatResponse](ctx, m, m.SessionTimeout/2, &kmsg.HeartbeatRequest{Group: m.Group, Generation: m.generation, MemberID: m.id})
		if err == nil {
			err = brokerError(res.ErrorCode)
		}
		switch {
		case err == nil || ctx.Err() != nil:
			failing = false
		case errors.Is(err, kafkago.RebalanceInProgress):
			revoke()
		case errors.Is(err, kafkago.UnknownMemberId) || errors.Is(err, kafkago.IllegalGeneration) || !transient(err):
			m.log.Warn("kafka group membership was lost", "error", m.explain(err))
			revoke()
			return false
		default:
			if err = m.explain(err); !failing {
				m.log.Warn("kafka heartbeat failed; retrying", "error", err)
			}
			failing = true
		}
		return true
	})
}

func (m *member) watchTopics(ctx context.Context) {
	every(ctx, m.src.Discovery, func() bool {
		_, _ = m.discover(ctx) // Splits and Read meet the same trouble, and report it
		return true
	})
}

// every calls do at intervals until it returns false or ctx ends.
func every(ctx context.Context, interval time.Duration, do func() bool) {
	timer := time.NewTimer(toWholeSecond(interval))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(toWholeSecond(interval))
			if !do() {
				return
			}
		}
	}
}

// toWholeSecond shortens a long wait so that it ends on a whole second. The timers
// of many idle jobs then wake the process together, which costs much less.
func toWholeSecond(wait time.Duration) time.Duration {
	if wait < 2*time.Second {
		return wait
	}
	return wait - time.Duration(time.Now().Add(wait).Nanosecond())
}

// leave tells the others not to wait for this member.
func (m *member) leave(ctx context.Context) {
	m.joining.Lock()
	defer m.joining.Unlock()
	m.stopWatch()
	if m.id == "" {
		return
	}
	if _, err := askGroup[*kmsg.LeaveGroupResponse](ctx, m, m.src.Timeout, &kmsg.LeaveGroupRequest{Group: m.Group, MemberID: m.id}); err != nil {
		m.log.Warn("kafka group could not be left, and will wait for the session to time out", "error", m.explain(err))
	}
}
