package kafkatest

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/hivepipe/hivepipe/source"
)

// Message is a message to produce.
type Message struct {
	Partition int
	Key       []byte
	// Value is nil in a tombstone.
	Value []byte
	// Time is the message's timestamp. Zero means now, and time.UnixMilli(-1) none.
	Time    time.Time
	Headers []source.Header
}

// Values returns a message to partition 0 for each value.
func Values(values ...string) []Message {
	messages := make([]Message, len(values))
	for i, v := range values {
		messages[i].Value = []byte(v)
	}
	return messages
}

// Compression is a codec for batches of messages.
type Compression string

// The codecs. A batch that one would not shrink is sent as it is.
const (
	None   Compression = "none"
	Gzip   Compression = "gzip"
	Snappy Compression = "snappy"
	LZ4    Compression = "lz4"
	Zstd   Compression = "zstd"
)

// Produce appends messages to a topic, and returns once the broker has them all.
func (c *Client) Produce(ctx context.Context, topic string, messages ...Message) error {
	return c.ProduceCompressed(ctx, topic, None, messages...)
}

// ProduceCompressed is [Client.Produce] with a codec.
func (c *Client) ProduceCompressed(ctx context.Context, topic string, codec Compression, messages ...Message) error {
	producer, err := c.producer(producerKey{topic, codec})
	if err != nil {
		return err
	}
	return produce(ctx, producer, topic, messages)
}

// A producer serves one topic, so that it can be dropped with what it
// remembers of that topic.
type producerKey struct {
	topic string
	codec Compression
}

func (c *Client) producer(key producerKey) (*kgo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.producers[key]; p != nil {
		return p, nil
	}
	codec, ok := map[Compression]kgo.CompressionCodec{
		None: kgo.NoCompression(), Gzip: kgo.GzipCompression(), Snappy: kgo.SnappyCompression(),
		LZ4: kgo.Lz4Compression(), Zstd: kgo.ZstdCompression(),
	}[key.codec]
	if !ok {
		return nil, fmt.Errorf("unknown codec %q", key.codec)
	}
	p, err := c.dial(kgo.ProducerBatchCompression(codec))
	if err == nil {
		c.producers[key] = p
	}
	return p, err
}

func (c *Client) forget(match func(producerKey) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, p := range c.producers {
		if match(key) {
			p.Close()
			delete(c.producers, key)
		}
	}
}

func produce(ctx context.Context, producer *kgo.Client, topic string, messages []Message) error {
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		r := &kgo.Record{Topic: topic, Partition: int32(m.Partition), Key: m.Key, Value: m.Value, Timestamp: m.Time}
		for _, h := range m.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(h))
		}
		records[i] = r
	}
	return describe("produce to", topic, producer.ProduceSync(ctx, records...).FirstErr())
}

// Tx is an open transaction. End it with Commit or Abort.
type Tx struct{ producer *kgo.Client }

// Begin opens a transaction, with a producer of its own.
func (c *Client) Begin() (*Tx, error) {
	producer, err := c.dial(kgo.TransactionalID("kafkatest-"+rand.Text()), kgo.TransactionTimeout(5*time.Minute))
	if err != nil {
		return nil, err
	}
	if err := producer.BeginTransaction(); err != nil {
		producer.Close()
		return nil, fmt.Errorf("begin a transaction: %w", err)
	}
	return &Tx{producer}, nil
}

// Produce appends messages to a topic as part of the transaction.
func (t *Tx) Produce(ctx context.Context, topic string, messages ...Message) error {
	return produce(ctx, t.producer, topic, messages)
}

// Commit makes the transaction's messages visible.
func (t *Tx) Commit(ctx context.Context) error { return t.end(ctx, kgo.TryCommit) }

// Abort leaves the transaction's messages in the log, marked as void.
func (t *Tx) Abort(ctx context.Context) error { return t.end(ctx, kgo.TryAbort) }

func (t *Tx) end(ctx context.Context, how kgo.TransactionEndTry) error {
	defer t.producer.Close()
	return t.producer.EndTransaction(ctx, how)
}
