package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/hivepipe/hivepipe"
	routing "github.com/hivepipe/hivepipe/engine/route"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
)

// watched is a source that shows each of its readers to a test, before it is used.
type watched struct {
	Source
	opened func(*reader)
}

func (w watched) Open(ctx context.Context, opts source.Options) (source.Reader, error) {
	r, err := w.Source.Open(ctx, opts)
	if err == nil {
		w.opened(r.(*reader))
	}
	return r, err
}

// follow runs a pipeline into a new table, until stop or the end of the test.
func follow(t *testing.T, s source.Source, interval time.Duration) (_ *hivepipe.Pipeline, _ Table, stop func()) {
	table := New(t, Define("events", "id bigint", ""))
	p := hivepipe.From(s).Into(table.Catalog, table.FullName()).CheckpointEvery(interval)
	return p, table, inBackground(t, p)
}

// inBackground runs a pipeline until stop or the end of the test.
func inBackground(t *testing.T, p *hivepipe.Pipeline) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		OK(t, <-ended)
	})
	t.Cleanup(stop)
	return stop
}

func isGathering(r *reader) bool {
	if r == nil || r.current() == nil {
		return false
	}
	s := r.current()
	s.lock.Lock()
	defer s.lock.Unlock()
	return len(s.gatherings) > 0
}

// Each pause is an hour, so whatever waited for one would outlast the test.
func TestCheckpointsCollectTheMessagesThatHaveGathered(t *testing.T) {
	for name, wrap := range map[string]func(source.Source) source.Source{
		"alone":  func(s source.Source) source.Source { return s },
		"routed": func(s source.Source) source.Source { return routing.New(s) },
	} {
		pausing := func(r rig, latest *atomic.Pointer[reader]) source.Source {
			return wrap(watched{r.stream(), func(r *reader) { r.pauses = pauses{time.Hour, time.Hour}; latest.Store(r) }})
		}
		t.Run(name+", on Flush", func(t *testing.T) {
			r := newRig(t, 2)
			p, table, _ := follow(t, pausing(r, new(atomic.Pointer[reader])), time.Hour)
			for id := range 4 {
				r.send(id%2, id, id+1)
				OK(t, p.Flush(t.Context()))
				Equal(t, "the number of rows", len(table.Queried()), id+1)
			}
		})
		t.Run(name+", on stopping", func(t *testing.T) {
			r := newRig(t, 2)
			r.send(0, 0, 1)
			var latest atomic.Pointer[reader] // its own, as the cases run side by side
			_, table, stop := follow(t, pausing(r, &latest), time.Hour)
			eventually(t, "the fetcher pauses", func() bool { return isGathering(latest.Load()) })
			r.send(1, 1, 3)
			stop()
			Equal(t, "the number of rows", len(table.Queried()), 3)
		})
		t.Run(name+", by the clock", func(t *testing.T) {
			r := newRig(t, 2)
			_, table, _ := follow(t, pausing(r, new(atomic.Pointer[reader])), 50*time.Millisecond)
			for id := range 4 {
				r.send(id%2, id, id+1)
				eventually(t, "the row is there", func() bool { return len(table.Queried()) == id+1 })
			}
		})
	}
}

func TestMessagesGatherOnlyForATable(t *testing.T) {
	r := newRig(t, 1)
	r.send(0, 0, 1)
	var longest time.Duration
	s := watched{r.bounded(), func(r *reader) { longest = r.pauses.longest }}
	table := New(t, Define("events", "id bigint", ""))
	OK(t, hivepipe.From(s).Into(table.Catalog, table.FullName()).CheckpointEvery(5*time.Second).Run(t.Context()))
	Equal(t, "a job's pause", longest, 5*time.Second)
	for _, err := range hivepipe.From(s).Batches(t.Context()) {
		OK(t, err)
	}
	Equal(t, "a query's pause", longest, minPause)
}

func TestTopicThatWasTakenForDeletedResumesByItsID(t *testing.T) {
	r := newRig(t, 1, kfake.ClusterID("c"))
	OK(t, r.CreateTopic(t.Context(), "other", 1))
	var hidden atomic.Bool
	r.misinform(func(int32) bool { return hidden.Load() }, "other")
	s := r.stream()
	s.Topics, s.Pattern = nil, "ev.*"
	var running atomic.Pointer[reader]
	p, table, _ := follow(t, watched{s, running.Store}, 20*time.Millisecond)
	load := func(from, to int) {
		r.send(0, from, to)
		eventually(t, "the topic is read", func() bool { return len(table.Queried()) >= to })
		OK(t, p.Flush(t.Context()))
		Equal(t, "the number of rows", len(table.Queried()), to)
	}
	awaitForgotten := func() {
		eventually(t, "the topic is forgotten", func() bool {
			running.Load().cluster.age(time.Hour)
			return len(p.Status().Splits) == 0
		})
	}
	load(0, 5)
	hidden.Store(true)
	awaitForgotten()
	hidden.Store(false)
	load(5, 8)

	OK(t, r.DeleteTopic(t.Context(), r.topic))
	awaitForgotten()
	OK(t, r.CreateTopic(t.Context(), r.topic, 1))
	load(8, 20)
}
