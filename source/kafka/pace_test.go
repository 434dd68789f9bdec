package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

func idleFetcher() *fetcher {
	r := &reader{src: Source{}.withDefaults(), plan: new(plan), pauses: pausesFor(0), chunk: usualChunk}
	return &fetcher{session: startSession(r, nil), address: "broker", pace: pace{share: r.src.ReadAhead / 12}}
}

func TestReadAheadFollowsTheTraffic(t *testing.T) {
	f := idleFetcher()
	kib := func() int { return Must(f.awaitRoom(t.Context()))(t) >> 10 }
	f.answeredIn(50 * time.Millisecond)
	Equal(t, "a fetch that has caught up", kib(), 341)
	f.gathering = new(gathering)
	Equal(t, "one that collects what has gathered", kib(), 1092)
	others := f.src.ReadAhead - 500<<10
	f.heldAll.Add(others)
	Equal(t, "such a one while other brokers' responses take the room", kib(), 400)
	f.heldAll.Add(-others)
	f.lastCollected = 2 << 20
	Equal(t, "such a one if the last collection would not have fitted", kib(), 341)
	f.gathering = nil
	f.setBehind(true)
	Equal(t, "a fetch from far behind", kib(), 6553)
	(&fetcher{session: f.session}).setBehind(true)
	Equal(t, "one of two such", kib(), 3276)
	f.answeredIn(time.Millisecond)
	Equal(t, "one from nearby", kib(), 2048)
}

func TestPausesGrowUntilTheirMessagesTakeLongToCollect(t *testing.T) {
	const quick, middling, slow = time.Millisecond, 150 * time.Millisecond, 300 * time.Millisecond
	for patience, want := range map[time.Duration]string{
		0:           "[50ms 50ms 50ms 50ms 50ms 50ms 50ms 50ms 50ms 50ms 50ms 50ms]",
		time.Second: "[50ms 100ms 200ms 400ms 800ms 1s 1s 1s 1s 1s 500ms 250ms]",
		time.Hour:   "[50ms 100ms 200ms 400ms 800ms 1.6s 3.2s 6.4s 10s 10s 5s 2.5s]",
	} {
		var pause time.Duration
		var pauses []time.Duration
		for _, collection := range append(slices.Repeat([]time.Duration{quick}, 9), middling, slow, slow) {
			pause = pausesFor(patience).after(pause, collection)
			pauses = append(pauses, pause)
		}
		Equal(t, "the pauses", fmt.Sprint(pauses), want)
	}
}

func TestThrottledFetcherWaitsItsTime(t *testing.T) {
	r := newRig(t, 1)
	r.send(0, 0, 5)
	const throttle = 300 * time.Millisecond // no delay can make the wait shorter
	r.fake.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.FetchResponse{Version: req.GetVersion(), ThrottleMillis: int32(throttle.Milliseconds())}, nil, true
	})
	reader, began := open(t, r.stream()), time.Now()
	start(t, reader, nil)
	read(t, reader, 5).has(t, ids(0, 5)...)
	Equal(t, "having waited", time.Since(began) >= throttle, true)
}

// BenchmarkDistantBroker reads one busy partition of twelve, on three brokers that are 50 ms away.
func BenchmarkDistantBroker(b *testing.B) {
	const n, size = 200_000, 1000
	r := startRig(b, 12, kfake.NumBrokers(3))
	value := `{"id":1,"pad":"` + strings.Repeat("x", size-17) + `"}`
	messages := make([]kafkatest.Message, n)
	for i := range messages {
		messages[i].Value = []byte(value)
	}
	OK(b, r.Produce(b.Context(), r.topic, messages...))
	for _, link := range r.links {
		link.SetRoundTrip(50 * time.Millisecond)
	}
	reader := Must(r.stream().Open(b.Context(), source.Options{}))(b)
	defer reader.Close()
	splits := Must(reader.Splits(b.Context()))(b)
	b.SetBytes(n * size)
	for b.Loop() {
		OK(b, reader.Assign(b.Context(), splits))
		for rows := 0; rows < n; {
			batch := Must(reader.Read(b.Context()))(b)
			rows += len(batch.Offsets)
			batch.Release()
		}
	}
}
