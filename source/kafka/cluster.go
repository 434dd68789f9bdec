package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/internal/retry"
)

type partitionID struct {
	topic string
	index int32
}

func (p partitionID) String() string { return fmt.Sprintf("topic %s partition %d", p.topic, p.index) }

// topicID is zero before Kafka 2.8.
type topicID [16]byte

// String spells the id as Kafka's tools do, and is empty if there is none.
func (id topicID) String() string {
	if id == (topicID{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// leader is where a partition is read. Its address is empty if there is none.
type leader struct {
	address string
	epoch   int32
}

type topic struct {
	id         topicID
	internal   bool
	partitions []leader
}

// layout holds topics as a broker described them. It is never changed.
type layout map[string]topic

func (l layout) leader(p partitionID) leader {
	if t := l[p.topic]; int(p.index) < len(t.partitions) {
		return t.partitions[p.index]
	}
	return leader{}
}

// partitions lists every partition, in order.
func (l layout) partitions() []partitionID {
	var all []partitionID
	for _, name := range slices.Sorted(maps.Keys(l)) {
		for i := range l[name].partitions {
			all = append(all, partitionID{name, int32(i)})
		}
	}
	return all
}

// missing returns those of the topics that l lacks.
func (l layout) missing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(l[name].partitions) > 0 })
}

// sameSplits reports whether two layouts differ in their leaders at most.
func (l layout) sameSplits(other layout) bool {
	return maps.EqualFunc(l, other, func(a, b topic) bool { return a.id == b.id && len(a.partitions) == len(b.partitions) })
}

// cluster asks the questions that any broker can answer.
type cluster struct {
	*client
	log     *slog.Logger
	seeds   []string
	timeout time.Duration

	mu      sync.Mutex
	id      string
	brokers []string
	last    string // the broker that answered last
}

// patiently repeats try while its error is transient, for as long as
// patience, and then returns it as unavailable.
func (c *cluster) patiently(ctx context.Context, patience time.Duration, try func() error) error {
	began, logged := time.Now(), false
	err := retry.Do(ctx, retry.Policy{Min: 20 * time.Millisecond, Max: time.Second, Timeout: patience}, func(err error) bool {
		again := ctx.Err() == nil && transient(err)
		// Coordinators come and go in the ordinary course, as on a group's first use.
		routine := errors.Is(err, kafkago.GroupCoordinatorNotAvailable) || errors.Is(err, kafkago.GroupLoadInProgress) ||
			errors.Is(err, kafkago.NotCoordinatorForGroup)
		if again && !logged && (!routine || time.Since(began) > c.timeout/3) {
			logged = true
			c.log.Warn("kafka request failed; retrying", "error", err)
		}
		return again
	}, try)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case transient(err):
		return unavailable(err)
	}
	return fmt.Errorf("kafka: %w", err)
}

// brief returns the context for a request that a broker answers at once.
func (c *cluster) brief(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.timeout/3)
}

// anyBroker calls ask with one broker after another until it succeeds.
func (c *cluster) anyBroker(ctx context.Context, ask func(ctx context.Context, address string) error) (err error) {
	c.mu.Lock()
	candidates := slices.Concat([]string{c.last}, c.brokers, c.seeds)
	c.mu.Unlock()
	for i, address := range candidates {
		if address == "" || slices.Contains(candidates[:i], address) {
			continue
		}
		askCtx, cancel := c.brief(ctx)
		err = ask(askCtx, address)
		cancel()
		if err == nil {
			c.mu.Lock()
			c.last = address
			c.mu.Unlock()
		}
		if err == nil || ctx.Err() != nil || !transient(err) {
			break
		}
	}
	return err
}

// describe returns those of the named topics that exist, or all if names is nil.
func (c *cluster) describe(ctx context.Context, names []string) (l layout, err error) {
	err = c.anyBroker(ctx, func(ctx context.Context, address string) error {
		req := kmsg.NewPtrMetadataRequest()
		if err := c.negotiate(ctx, address, req); err != nil {
			return c.explain(err)
		}
		// Before version 4, to name a topic is to create it.
		if names != nil && req.Version >= 4 {
			req.Topics = make([]kmsg.MetadataRequestTopic, len(names))
			for i := range names {
				req.Topics[i].Topic = &names[i]
			}
		}
		res, _, err := send[*kmsg.MetadataResponse](ctx, c.client, address, req)
		if err != nil {
			return c.explain(err)
		}
		l, err = c.learn(res, names)
		return err
	})
	return l, err
}

// explain adds the likely cause if a cluster that has never described itself hangs up.
func (c *cluster) explain(err error) error {
	switch {
	case !hungUp(err) || c.name() != "":
		return err
	case c.heard.Load() && c.src.SASL.start == nil:
		return fmt.Errorf("%w: %w", errNeedsLogin, err)
	}
	// So does a proxy whose broker is down, which may pass.
	return fmt.Errorf("%w (it hung up: is the security protocol the listener's?)", err)
}

// errNeedsLogin is inferred, since a broker says nothing when it hangs up.
var errNeedsLogin = errors.New("the broker answers only a greeting, and seems to require SASL")

// topicError is a broker's refusal to describe one topic.
type topicError struct {
	topic string
	cause error
}

func (e topicError) Error() string { return "topic " + e.topic + ": " + e.cause.Error() }
func (e topicError) Unwrap() error { return e.cause }

// name returns the cluster's id, once it has answered.
func (c *cluster) name() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

func (c *cluster) learn(res *kmsg.MetadataResponse, names []string) (layout, error) {
	if len(res.Brokers) == 0 {
		return nil, errors.New("the broker is still starting")
	}
	addresses := map[int32]string{}
	for _, b := range res.Brokers {
		addresses[b.NodeID] = hostPort(b.Host, b.Port)
	}
	id := "kafka" // 0.10.0 has no ids
	if res.ClusterID != nil && *res.ClusterID != "" {
		id = *res.ClusterID
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id != "" && c.id != id {
		return nil, fatalf("the brokers now belong to cluster %s, not %s", id, c.id)
	}
	c.id, c.brokers = id, slices.Collect(maps.Values(addresses))

	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	l := layout{}
	for _, t := range res.Topics {
		err := brokerError(t.ErrorCode)
		if t.Topic == nil || names != nil && !wanted[*t.Topic] || errors.Is(err, kafkago.UnknownTopicOrPartition) {
			continue
		}
		if err != nil && names != nil {
			return nil, topicError{*t.Topic, err}
		}
		var leaders []leader
		for _, p := range t.Partitions {
			if p.Partition < 0 || p.Partition >= maxPartitions {
				return nil, fatalf("topic %s has a partition %d, and the limit is %d", *t.Topic, p.Partition, maxPartitions)
			}
			leaders = append(leaders, make([]leader, max(int(p.Partition)+1-len(leaders), 0))...)
			leaders[p.Partition] = leader{addresses[p.Leader], p.LeaderEpoch}
		}
		if len(leaders) > 0 {
			l[*t.Topic] = topic{id: t.TopicID, internal: t.IsInternal, partitions: leaders}
		}
	}
	return l, nil
}

const maxPartitions = 1 << 20

// confirm is describe for when a topic's absence has consequences. A broker
// that has just started, or has yet to hear of a new topic, denies that it
// exists, so the question is repeated for a moment and to other brokers.
func (c *cluster) confirm(ctx context.Context, names []string) (layout, error) {
	backoff := retry.Backoff{Min: 20 * time.Millisecond, Max: 500 * time.Millisecond}
	for deadline := time.Now().Add(c.timeout / 15); ; {
		l, err := c.describe(ctx, names)
		if err != nil || len(l.missing(names)) == 0 || time.Now().After(deadline) {
			return l, err
		}
		c.mu.Lock()
		c.last = "" // the brokers are in random order
		c.mu.Unlock()
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// coordinator returns the address of the broker that manages a group.
func (c *cluster) coordinator(ctx context.Context, group string) (found string, err error) {
	err = c.anyBroker(ctx, func(ctx context.Context, address string) error {
		res, err := call[*kmsg.FindCoordinatorResponse](ctx, c.client, address, &kmsg.FindCoordinatorRequest{CoordinatorKey: group})
		if err != nil {
			return err
		}
		found = hostPort(res.Host, res.Port)
		return brokerError(res.ErrorCode)
	})
	return found, err
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
