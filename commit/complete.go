package commit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/source"
)

// Report is what [Writer.Complete] did and found. It holds what succeeded,
// even beside an error.
type Report struct {
	// Completed are the partitions whose policies have run.
	Completed []catalog.Partition
	// NewSplits is set if the source has splits that nobody has claimed.
	NewSplits bool
	// Status is the table's, with the source's splits as they are now.
	Status Status
}

// Complete brings the catalog up to date with the committed files, and runs
// the policies of the partitions whose trigger has fired. It asks reader
// afresh for its splits, so that no marker passes over an unread message; a
// batch passes nil. After a [Transient] error just call it again later: what
// is pending stays in the journal.
func (w *Writer) Complete(ctx context.Context, reader source.Reader) (Report, error) {
	return w.complete(ctx, reader, false)
}

// Finish is [Writer.Complete] at the end of the input. Once no instance has
// more to read it runs every pending policy, except that with an event time
// it only registers partitions that the watermark has not passed: the next run
// continues them.
func (w *Writer) Finish(ctx context.Context, reader source.Reader) (Report, error) {
	return w.complete(ctx, reader, true)
}

func (w *Writer) complete(ctx context.Context, reader source.Reader, ended bool) (Report, error) {
	t := w.table
	head, err := t.log.Head(ctx)
	if err == nil && !w.batch() {
		_, err = head.Live(w.claim)
	}
	if err != nil {
		return Report{}, err
	}
	var report Report
	survey, deleted, failure := w.survey(ctx, head, reader, ended)
	var watermark time.Time
	if failure == nil && w.eventTime.Column != "" {
		if head, watermark, err = w.watermark(ctx, head, survey); err != nil {
			return Report{}, err
		}
	}
	work := w.choose(head, survey, watermark)
	failure = worse(failure, t.run(ctx, work, head.Format))
	failure = worse(failure, t.observe(ctx, t.log.Repair(ctx, t.cat, t.def)))
	var synced, done []journal.Pending
	for _, job := range work {
		if job.synced {
			synced = append(synced, job.Pending)
		}
		if job.done {
			done, report.Completed = append(done, job.Pending), append(report.Completed, job.partition)
		}
	}
	head, err = t.log.Update(ctx, func(s *journal.State) error {
		changed := s.Settle(synced, done)
		changed = s.Record(survey, survey.Time.Add(t.opts.IdleTimeout+2*w.interval).UTC()) || changed
		changed = s.Expire(w.claim) || changed
		s.Raise(watermark)
		s.Forget(func(p journal.Split) bool { return p.Pipeline == w.pipeline && slices.Contains(deleted, p.ID) })
		if !changed && len(deleted) == 0 {
			return journal.ErrUnchanged
		}
		return nil
	})
	if err == nil {
		err = worse(t.log.Rest(ctx), t.log.Stuck())
	}
	if head != nil {
		report.NewSplits, report.Status = head.Unknown(survey), statusOf(t.def.FullName(), head, survey)
	}
	if err == nil && w.claim != 0 && w.due(&w.expired, time.Hour) {
		w.expireDeadLetters(ctx)
	}
	return report, worse(failure, err)
}

// survey looks at the source's splits, and finds those that were deleted.
func (w *Writer) survey(ctx context.Context, head *journal.State, reader source.Reader, ended bool) (journal.Survey, []string, error) {
	v := journal.Survey{Pipeline: w.pipeline, Time: w.table.opts.Now()}
	if reader == nil {
		v.Final = ended
		return v, nil, nil
	}
	splits, err := reader.Splits(ctx)
	if err != nil {
		return v, nil, err
	}
	v.Final, v.Ends = ended, make(map[string]int64, len(splits))
	for _, split := range splits {
		v.Ends[split.ID] = split.End
		if known := head.Split(w.pipeline, split.ID); known == nil || known.Owner != w.claim && known.Position.Offset < split.End {
			v.Final = false
		}
	}
	var absent []string
	for _, split := range head.Splits {
		if _, ok := v.Ends[split.ID]; !ok && split.Pipeline == w.pipeline {
			absent = append(absent, split.ID)
		}
	}
	pruner, ok := reader.(source.Pruner)
	if !ok || len(absent) == 0 {
		return v, nil, nil
	}
	deleted, err := pruner.Deleted(ctx, absent)
	return v, deleted, err
}

// watermark returns the table's. If it follows the clock past partitions that
// got no rows, an entry first makes them pending.
func (w *Writer) watermark(ctx context.Context, head *journal.State, v journal.Survey) (*journal.State, time.Time, error) {
	t, mark := w.table, head.Mark(v)
	clock := v.Time.Add(-t.opts.IdleTimeout - w.eventTime.Delay).UTC()
	if !mark.Idle || !t.opts.FollowClock || !clock.After(mark.Time) {
		return head, mark.Time, nil
	}
	head, err := t.log.Update(ctx, func(s *journal.State) error {
		s.Raise(mark.Time)
		empty := w.empty(s.Watermark, clock)
		if len(empty) == 0 {
			return journal.ErrUnchanged
		}
		s.Await(empty)
		s.Raise(clock)
		return nil
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	// Another instance may have committed rows in the meantime.
	if mark = head.Mark(v); !mark.Idle {
		return head, mark.Time, nil
	}
	return head, clock, nil
}

// choose returns the pending partitions on which something can be done now.
func (w *Writer) choose(head *journal.State, v journal.Survey, watermark time.Time) []*job {
	held := head.Held()
	// No policy may run while another pipeline's files lie in the wrong place.
	guessed := map[string][]string{}
	for _, p := range head.Pending {
		guessed[p.Partition] = append(guessed[p.Partition], p.Guessed...)
	}
	var work []*job
	for _, p := range head.Pending {
		if p.Pipeline != w.pipeline && p.Pipeline != "" || held[p.Partition] {
			continue
		}
		j := &job{Pending: p, due: p.Due(v.Time, watermark)}
		j.Guessed = guessed[p.Partition]
		if v.Final && !j.due && p.Wait != journal.Never {
			open := w.eventTime.Column != "" && watermark.Before(cmp.Or(p.Ends, watermark))
			j.due = !open && p.Wait != journal.ForWatermark
			j.Register = w.table.registers()
		}
		if j.due || !p.Synced || j.Register != p.Register {
			work = append(work, j)
		}
	}
	return work
}
