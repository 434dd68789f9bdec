package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func TestKeysAndMetadataStayInStepWithRows(t *testing.T) {
	r := newRig(t, 1)
	at := time.Date(2024, 3, 1, 16, 30, 0, 0, time.UTC)
	OK(t, r.Produce(t.Context(), r.topic,
		kafkatest.Message{Key: []byte(`{"k":1}`), Value: []byte(`{"id":`), Time: at},
		kafkatest.Message{Key: []byte(`{"k":2}`)},
		kafkatest.Message{Key: []byte(`{"k":3}`), Value: []byte(`[{"id":1},{"id":2,"k":9}]`), Time: at,
			Headers: []source.Header{{Key: "h", Value: []byte("old")}, {Key: "h", Value: []byte("new")}}},
		kafkatest.Message{Value: []byte(`{"id":3}`), Time: time.UnixMilli(-1)},
	))
	s := r.bounded()
	s.Schema = Must(catalog.ParseSchema("id int, k int, h map<string,string>"))(t)
	s.Key, s.Metadata = Key{Format: json.Format{}, Columns: []string{"k"}}, Metadata{Timestamp: "ts", Offset: "n", Headers: "h"}
	o := run(t, s, nil).has(t, "[1 3 [{h new}] 2024-03-01 16:30:00 2]", "[2 9 [{h new}] 2024-03-01 16:30:00 2]", "[3 <nil> [] <nil> 3]")
	Fails(t, &o.rejects[0], "topic events partition 0 offset 0")

	record := o.rejects[0].Record
	record.Value = []byte(`{"id":7}`)
	rows := Must(open(t, s).Replay(t.Context(), "c/events/0", record))(t)
	defer rows.Release()
	Equal(t, "the replayed key", rows.Column(1).ValueStr(0), "1")
}

// Most of these are decoded in runs, and those near an odd one alone.
func TestOffsetsAndMetadataStayInStepAcrossRuns(t *testing.T) {
	r := newRig(t, 1)
	const count, tombstone, bad = 2000, 700, 1300
	messages := make([]kafkatest.Message, count)
	for i := range messages {
		messages[i].Value = fmt.Appendf(nil, `{"id":%d}`, i)
	}
	messages[tombstone].Value, messages[bad].Value = nil, []byte(`{"id":"x"}`)
	OK(t, r.Produce(t.Context(), r.topic, messages...))
	s := r.bounded()
	s.Schema, s.Metadata = Must(catalog.ParseSchema("id bigint"))(t), Metadata{Offset: "n"}
	reader := open(t, s)
	start(t, reader, nil)
	var rows, skipped int
	var rejected []int64
	for b, err := reader.Read(t.Context()); !errors.Is(err, io.EOF); b, err = reader.Read(t.Context()) {
		OK(t, err)
		for i, offset := range b.Offsets {
			Equal(t, "the id", b.Rows.Column(0).ValueStr(i), fmt.Sprint(offset))
			Equal(t, "the offset's column", b.Rows.Column(1).ValueStr(i), fmt.Sprint(offset))
		}
		for _, reject := range b.Rejects {
			rejected = append(rejected, reject.Record.Offset)
		}
		rows, skipped = rows+len(b.Offsets), skipped+b.Skipped
		b.Release()
		reader.ReuseOffsets(b.Offsets)
	}
	Equal(t, "the rows", rows, count-2)
	Equal(t, "the tombstones", skipped, 1)
	Equal(t, "the rejects", fmt.Sprint(rejected), fmt.Sprint([]int{bad}))
}

func TestTimestampsAreInThePipelinesZone(t *testing.T) {
	r := newRig(t, 1)
	OK(t, r.Produce(t.Context(), r.topic, kafkatest.Message{Value: []byte("{}"), Time: time.Date(2024, 3, 1, 16, 30, 0, 0, time.UTC)}))
	s := r.bounded()
	s.Metadata.Timestamp = "ts"
	opened := Must(s.Open(t.Context(), source.Options{Env: format.Env{Zone: time.FixedZone("", 8*3600)}}))(t)
	defer opened.Close()
	start(t, opened.(*reader), nil)
	b := Must(opened.Read(t.Context()))(t)
	defer b.Release()
	Equal(t, "the time", b.Rows.Column(1).ValueStr(0), "2024-03-02 00:30:00")
	Same(t, b.Zoned, "ts")
}

func TestCancelledConcurrentReadsLoseNothing(t *testing.T) {
	r := newRig(t, 1)
	const n = 40000
	OK(t, r.ProduceCompressed(t.Context(), r.topic, kafkatest.LZ4, events(0, 0, n)...))
	reader := open(t, r.bounded())
	start(t, reader, nil)
	var seen [n]atomic.Int32
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for {
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				b, err := reader.Read(ctx)
				if cancel(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
					Equal(t, "the last error", err, io.EOF)
					return
				}
				for _, offset := range b.Offsets {
					seen[offset].Add(1)
				}
				b.Release()
			}
		})
	}
	wg.Wait()
	for offset := range seen {
		if count := seen[offset].Load(); count != 1 {
			t.Fatalf("offset %d was read %d times", offset, count)
		}
	}
}

func TestRefusedTopicIsFatalButNotDeleted(t *testing.T) {
	r := newRig(t, 1)
	OK(t, r.CreateTopic(t.Context(), "private", 1))
	r.fake.Fault(kfake.Fault{Topic: "private", Err: kerr.TopicAuthorizationFailed, Count: -1})
	s := r.stream()
	reader := open(t, s)
	gone := reader.splitID(partitionID{r.topic, 1})
	Same(t, Must(reader.Deleted(t.Context(), []string{reader.splitID(partitionID{"private", 0}), gone}))(t), gone)
	s.Topics = []string{"private"}
	refuses(t, s, "topic private")
}

func TestNewerPositionIsRefused(t *testing.T) {
	_, err := parseState(source.Position{State: "v2 topic=x"})
	Fails(t, err, "version v2")
}

// BenchmarkRead includes the cost of the embedded broker, which a profile shows apart.
func BenchmarkRead(b *testing.B) {
	const n = 400_000
	broker := Must(kafkatest.Start())(b)
	defer broker.Close()
	OK(b, broker.CreateTopic(b.Context(), "events", 1))
	OK(b, broker.ProduceCompressed(b.Context(), "events", kafkatest.LZ4, events(0, 0, n)...))
	s := Source{Brokers: broker.Addrs(), Topics: []string{"events"}, Schema: idSchema, Stop: Latest()}
	reader := Must(s.Open(b.Context(), source.Options{}))(b)
	defer reader.Close()
	splits := Must(reader.Splits(b.Context()))(b)
	for b.Loop() {
		OK(b, reader.Assign(b.Context(), splits))
		for rows := 0; rows < n; {
			batch := Must(reader.Read(b.Context()))(b)
			rows += len(batch.Offsets)
			batch.Release()
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/record")
}

func TestUnknownTopicIsFatalAndNeverCreated(t *testing.T) {
	r := newRig(t, 1, kfake.AllowAutoTopicCreation())
	s := r.stream()
	s.Topics, s.Timeout = []string{"typo"}, 9*time.Second
	_, err := s.Open(t.Context(), source.Options{})
	Fails(t, err, "topic typo does not exist")
	Equal(t, "being retried", errors.Is(err, source.ErrUnavailable), false)
	Equal(t, "the topic", r.fake.TopicInfo("typo"), nil)
}

func TestOneDeadLeaderStallsNoOther(t *testing.T) {
	r := newRig(t, 2, kfake.NumBrokers(2))
	OK(t, errors.Join(r.fake.MoveTopicPartition(r.topic, 0, 0), r.fake.MoveTopicPartition(r.topic, 1, 1)))
	r.send(0, 0, 5)
	r.send(1, 5, 10)
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets}, Nodes: []int32{1}, Err: kerr.KafkaStorageError, Count: -1})
	reader := open(t, r.stream())
	Equal(t, "the dead partition's end", Must(reader.Splits(t.Context()))(t)[1].End, source.UnknownEnd)
	start(t, reader, nil)
	read(t, reader, 5).has(t, ids(0, 5)...)
	OK(t, r.fake.MoveTopicPartition(r.topic, 1, 0))
	read(t, reader, 5).has(t, ids(5, 10)...)
}

func TestLongOutageIsUnavailable(t *testing.T) {
	r := newRig(t, 1)
	reader := open(t, r.stream())
	splits := Must(reader.Splits(t.Context()))(t)
	r.fake.Close()
	reader.src.Timeout = 50 * time.Millisecond
	OK(t, reader.Assign(t.Context(), splits))
	Equal(t, "being unavailable", errors.Is(read(t, reader, 1).err, source.ErrUnavailable), true)
}

func TestReadAheadIsBoundedOverAThousandPartitions(t *testing.T) {
	r := newRig(t, 1000)
	var messages []kafkatest.Message
	for p := range 1000 {
		messages = append(messages, events(p, p*30, p*30+30)...)
	}
	OK(t, r.Produce(t.Context(), r.topic, messages...))
	s := r.bounded()
	s.ReadAhead = 512 << 10
	reader := open(t, s)
	start(t, reader, nil)
	var all outcome
	for len(all.rows) < len(messages) {
		o := read(t, reader, 1)
		OK(t, o.err)
		all.rows = append(all.rows, o.rows...)
		reader.session.lock.Lock()
		Equal(t, "being within the budget", reader.session.heldAll.Held() <= s.ReadAhead*5/4, true)
		reader.session.lock.Unlock()
	}
	all.has(t, ids(0, len(messages))...)
}
