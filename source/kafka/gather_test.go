package kafka

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

// paused returns a reader whose one fetcher has read a message, and pauses.
func paused(t *testing.T, r rig, p pauses) *reader {
	r.send(0, 0, 1)
	reader := open(t, r.stream())
	reader.pauses = p
	start(t, reader, nil)
	read(t, reader, 1).has(t, ids(0, 1)...)
	eventually(t, "the fetcher pauses", func() bool { return isGathering(reader) })
	return reader
}

func TestSilentBrokerDelaysOneCheckpointOnly(t *testing.T) {
	r := newRig(t, 1)
	reader := paused(t, r, pauses{time.Hour, time.Hour})
	r.links[0].Cut()
	defer r.links[0].Heal()
	waitedOut := func(limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		reader.CatchUp(ctx)
		return ctx.Err() != nil
	}
	waitedOut(time.Millisecond)
	time.Sleep(longestCollection)
	Equal(t, "whether the next checkpoint waits as long", waitedOut(longestCollection), false)
}

func TestPausesShortenAfterACheckpointHasGivenUp(t *testing.T) {
	r := newRig(t, 1)
	reader := paused(t, r, pauses{time.Hour, 100 * time.Hour})
	s := reader.current()
	Equal(t, "the longest pause before any checkpoint has asked", s.bounds().longest, 10*time.Hour)
	reader.CatchUp(context.Background())
	Equal(t, "the longest pause once one has", s.bounds().longest, 100*time.Hour)
	r.send(0, 1, 2)
	eventually(t, "the fetcher pauses again", func() bool { return isGathering(reader) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	reader.CatchUp(ctx)
	eventually(t, "the longest pause is a tenth", func() bool { return s.bounds().longest == 10*time.Hour })

	for elapsed, want := range map[time.Duration]time.Duration{time.Minute: time.Second, 5 * time.Minute: 3 * time.Second, time.Hour: maxPause} {
		Equal(t, "the longest pause after "+elapsed.String(), pausesFor(time.Hour).sinceMiss(elapsed).longest, want)
	}
}

func TestWhatHasGatheredComesInOneFetch(t *testing.T) {
	r := newRig(t, 1)
	reader := paused(t, r, pauses{time.Hour, time.Hour})
	// They take over half of the read-ahead, and many chunks.
	const count = 10_000
	messages := make([]kafkatest.Message, count)
	for i := range messages {
		messages[i].Value = fmt.Appendf(nil, `{"id":%d,"pad":"%01000d"}`, 1+i, 0)
	}
	OK(t, r.Produce(t.Context(), r.topic, messages...))
	var fetches atomic.Int32
	r.fake.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		fetches.Add(1)
		return nil, nil, false
	})

	goals := reader.CatchUp(t.Context())
	got := read(t, reader, count).has(t, ids(1, 1+count)...)
	for split, next := range got.next {
		Equal(t, "the offset that a checkpoint waits for", goals[split], next.Offset)
	}
	Equal(t, "the fetches", fetches.Load(), 1)
}

// panicky is a source whose CatchUp panics.
type panicky struct{ Source }

func (p panicky) Open(ctx context.Context, opts source.Options) (source.Reader, error) {
	r, can, err := source.Open(ctx, p.Source, opts)
	can.CatchUp = func(context.Context) map[string]int64 { panic("in CatchUp") }
	opts.Declare(can)
	return r, err
}

func TestPanicInCatchUpEndsOnlyTheJob(t *testing.T) {
	r := newRig(t, 1)
	table := New(t, Define("events", "id bigint", ""))
	p := hivepipe.From(panicky{r.stream()}).Into(table.Catalog, table.FullName()).CheckpointEvery(10 * time.Millisecond)
	Fails(t, p.Run(t.Context()), "panic: in CatchUp")
}
