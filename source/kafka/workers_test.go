package kafka

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hivepipe/hivepipe"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/transform"
)

func TestSlowBatchOfALightStreamHoldsUpNoOtherPartition(t *testing.T) {
	r := newRig(t, 2)
	table := New(t, Define("events", "id bigint", ""))
	var entered atomic.Int32
	rested, both := make(chan struct{}), make(chan struct{})
	awaitOther := func(_ context.Context, row struct{ ID int64 }) (bool, error) {
		if row.ID == 0 {
			close(rested)
			return true, nil
		}
		if entered.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
			return true, nil
		case <-time.After(time.Minute):
			return false, nil
		}
	}
	p := hivepipe.From(r.stream()).Transform(transform.FilterRows(awaitOther)).Parallelism(2)
	inBackground(t, p.Into(table.Catalog, table.FullName()).CheckpointEvery(time.Hour))
	OK(t, p.Flush(t.Context()))
	time.Sleep(1100 * time.Millisecond) // a rest, after which one worker is enough
	r.send(0, 0, 1)
	<-rested
	OK(t, p.Flush(t.Context()))

	r.send(0, 1, 2)
	r.send(1, 2, 3)
	OK(t, p.Flush(t.Context()))
	Equal(t, "the rows", len(table.Queried()), 3)
}

func TestFlushWaitsForTheSplitsOfAnInstanceThatHasStopped(t *testing.T) {
	r := newRig(t, 2)
	table := New(t, Define("events", "id bigint", ""))
	instance := func() (_ *hivepipe.Pipeline, stop func()) {
		s := r.stream()
		s.Sharing.Heartbeat = time.Second // so it is a while before the group notices
		p := hivepipe.From(s).Into(table.Catalog, table.FullName()).CheckpointEvery(time.Hour)
		stop = inBackground(t, p)
		OK(t, p.Flush(t.Context()))
		return p, stop
	}
	survivor, _ := instance()
	_, stop := instance()
	OK(t, survivor.Flush(t.Context()))
	stop()

	r.send(0, 0, 1)
	r.send(1, 1, 2)
	OK(t, survivor.Flush(t.Context()))
	Equal(t, "the rows", len(table.Queried()), 2)
}
