package commit

import (
	"cmp"
	"context"
	"slices"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/internal/ledger"
	"github.com/hivepipe/hivepipe/source"
)

// Report is what [Writer.Complete] did and found. It holds what succeeded,
// even beside an error.
type Report struct {
	// Completed are the partitions whose policies have run.
	Completed []catalog.Partition
	// Dropped are those that gained rows after someone had dropped them.
	Dropped []DroppedPartition
	// NewSplits is set if the source has splits that nobody has claimed.
	NewSplits bool
	// Unread is set if records wait in a split whose reader has given it up, and which nobody has taken over.
	Unread bool
	// Stuck says what holds markers back until a person acts, if anything does.
	Stuck string
	// Rewritten says what was merged in a [Versioned] table.
	Rewritten Rewritten
	// Status is the table's, with the source's splits as they are now.
	Status Status
}

// DroppedPartition is one that stays dropped, since registering it would bring
// back its old rows. The new ones lie in its directory, where no query looks.
type DroppedPartition struct {
	Partition string
	Location  string
	Rows      int64
}

// Complete tells the table's readers of the committed files, and runs the
// policies of the partitions whose trigger has fired. It asks reader afresh for
// its splits, so that no marker passes over an unread message; a batch passes
// nil. After a [Transient] error just call it again later: what is pending
// stays in the journal.
func (w *Writer) Complete(ctx context.Context, reader source.Reader) (Report, error) {
	return w.complete(ctx, reader, false, false)
}

// CompleteShared is [Writer.Complete] for a checkpoint that nobody is waiting
// to see. While another instance commits to a [Versioned] table, it leaves the
// files for that one to take along, so the table gains one version for each
// interval however many write it. Straight after a commit it does not read the
// journal again, so it may learn only at the next checkpoint that it is fenced.
func (w *Writer) CompleteShared(ctx context.Context, reader source.Reader) (Report, error) {
	return w.complete(ctx, reader, false, true)
}

// Finish is [Writer.Complete] at the end of the input. Once no instance has
// more to read it runs every pending policy, except that with an event time
// it only registers partitions that the watermark has not passed: the next run
// continues them.
func (w *Writer) Finish(ctx context.Context, reader source.Reader) (Report, error) {
	return w.complete(ctx, reader, true, false)
}

func (w *Writer) complete(ctx context.Context, reader source.Reader, ended, shared bool) (report Report, _ error) {
	t := w.table
	readHead := t.log.Head
	if justCommitted := w.justCommitted.Swap(false); justCommitted && shared {
		readHead = t.log.Recent().Head
	}
	head, err := readHead(ctx)
	if err == nil && !w.batch() {
		err = head.Live(w.claim)
	}
	if err != nil {
		return report, err
	}
	survey, deleted, failure := w.survey(ctx, head, reader, ended)
	var mark ledger.Mark
	if failure == nil && w.timed() {
		if head, mark, err = w.watermark(ctx, head, survey); err != nil {
			return report, err
		}
	}
	noteAppended, passed := nothingToNote, head.Watermark()
	if !shared || !w.leavesToOthers(head, survey, mark) {
		noteAppended, err = w.appendDeltas(ctx, head, mark.Time)
		failure = worse(failure, err)
		noteAppended(head)
	}
	tasks := w.choose(head, survey, mark)
	failure = worse(failure, w.run(ctx, head, tasks))

	outcomes := make([]ledger.Outcome, len(tasks))
	for i, task := range tasks {
		outcomes[i] = task.Outcome
		if task.Done {
			report.Completed = append(report.Completed, task.partition)
		}
	}
	head, err = t.log.Recent().Update(ctx, func(s *ledger.State) error {
		report.Dropped = t.dropped(s, tasks)
		s.Raise(mark.Time)
		forgotten := s.ForgetDeleted(w.pipeline, deleted)
		// Each of these must run, whatever the others report.
		changes := []bool{
			noteAppended(s),
			s.Settle(outcomes),
			s.Record(survey, survey.Time.Add(t.opts.IdleTimeout+2*w.interval).UTC()),
			s.Expire(w.claim),
			s.TendVolatile(survey),
			s.Answer(w.applicant),
			ended && !w.batch() && s.End(w.claim),
			forgotten,
		}
		return journal.UnchangedUnless(slices.Contains(changes, true))
	})
	if err != nil {
		report.Dropped = nil
		return report, worse(failure, err)
	}
	report.NewSplits = head.Unknown(survey)
	report.Unread = head.Unread(survey)
	report.Stuck = cmp.Or(explainAbandoned(head, survey), explainRefused(head))
	if ended {
		failure = cmp.Or(failure, w.ownRefusal(head))
	}
	report.Status = statusOf(t.def.FullName(), head, survey)
	w.expireDeadLetters(ctx)
	failure = worse(failure, worse(t.log.Recent().Rest(ctx), t.log.Stuck()))
	// This comes last, so that cutting it short at a stop fails nothing.
	report.Rewritten = w.rewrite(ctx, tasks, passed)
	return report, failure
}

// dropped returns the tasks' dropped partitions that s is about to forget. One
// that has gained more rows since is reported with them, by a later call.
func (t *Table) dropped(s *ledger.State, tasks []*task) (dropped []DroppedPartition) {
	for _, task := range tasks {
		if task.Dropped && task.Rows > 0 && slices.ContainsFunc(s.Pending(), func(p ledger.Pending) bool {
			return p.Pipeline == task.Pipeline && p.Partition == task.Partition && p.Seq == task.Seq
		}) {
			dropped = append(dropped, DroppedPartition{task.Partition, task.partition.Location, task.Rows})
		}
	}
	return dropped
}

// survey looks at the source's splits, and finds those that were deleted.
func (w *Writer) survey(ctx context.Context, head *ledger.State, reader source.Reader, ended bool) (ledger.Survey, []string, error) {
	v := ledger.Survey{Pipeline: w.pipeline, Time: w.table.opts.Now()}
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
		known, ok := head.Split(w.pipeline, split.ID)
		if !ok || known.Owner != w.claim && known.Position.Offset < split.End {
			v.Final = false // another instance has more to read
		}
	}
	var absent []string
	for _, split := range head.Splits() {
		if _, ok := v.Ends[split.ID]; !ok && split.Pipeline == w.pipeline {
			absent = append(absent, split.ID)
		}
	}
	if w.deleted == nil || len(absent) == 0 {
		return v, nil, nil
	}
	deleted, err := w.deleted(ctx, absent)
	return v, deleted, err
}

// watermark returns the table's. If it follows the clock past partitions that
// got no rows, an entry first makes them pending.
func (w *Writer) watermark(ctx context.Context, head *ledger.State, v ledger.Survey) (*ledger.State, ledger.Mark, error) {
	t, mark := w.table, head.Mark(v)
	clock := v.Time.Add(-t.opts.IdleTimeout - w.eventTime.Delay).UTC()
	if !mark.Idle || !t.opts.FollowClock || !clock.After(mark.Time) {
		return head, mark, nil
	}
	head, err := t.log.Update(ctx, func(s *ledger.State) error {
		s.Raise(mark.Time)
		empty := w.empty(s.Watermark(), clock)
		s.Await(empty)
		s.Raise(clock)
		return journal.UnchangedUnless(len(empty) > 0)
	})
	if err != nil {
		return nil, mark, err
	}
	// Another instance may have committed rows in the meantime.
	mark = head.Mark(v)
	if mark.Idle {
		mark.Time = clock
	}
	return head, mark, nil
}

// choose returns the pending partitions on which something can be done now.
func (w *Writer) choose(head *ledger.State, v ledger.Survey, mark ledger.Mark) (tasks []*task) {
	publishing := head.Publishing()
	// No policy may run while another pipeline's files lie in the wrong place.
	guessed := head.Guessed()
	filling, finished := head.Filling(), map[string]bool{}
	for _, p := range head.Pending() {
		if _, known := finished[p.Pipeline]; !known {
			finished[p.Pipeline] = head.Finished(p.Pipeline)
		}
		// What a finished job left to the watermark is completed by whoever moves that.
		inherited := finished[p.Pipeline] && p.Wait == ledger.ForWatermark && p.Due(v.Time, mark.Time)
		if p.Pipeline != w.pipeline && p.Pipeline != "" && !inherited || publishing[p.Partition] || paused(p, v.Time) {
			continue
		}
		p.Guessed = guessed[p.Partition]
		task := w.newTask(p, v, mark)
		if p.Wait == ledger.ForEnd && filling[p.Partition] {
			task.due, task.complete = false, false // the stream that is filling it runs its policies
		}
		awaitsRegistration := task.register && p.Standing != ledger.Registered
		if task.due || !p.Synced || awaitsRegistration {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

func (w *Writer) newTask(p ledger.Pending, v ledger.Survey, mark ledger.Mark) *task {
	t := w.table
	task := &task{Outcome: ledger.Outcome{Pending: p}, due: p.Due(v.Time, mark.Time)}
	task.register = p.Register || p.RegisterWhenIdle && mark.Idle
	task.complete = p.Passed(mark.Time) || p.Pipeline == ""
	if trigger := t.opts.Trigger.custom; p.Wait == ledger.ForTrigger && trigger != nil {
		task.due = (*trigger)(OpenPartition{
			Table: t.def, Values: valuesOf(p.Partition), End: p.Ends, Since: p.Since, Now: v.Time, Watermark: mark.Time, InputEnded: v.Final,
		})
		task.register, task.complete = v.Final && t.registers(), task.due
	} else if v.Final && !task.due && p.Wait != ledger.Never {
		open := w.timed() && mark.Time.Before(cmp.Or(p.Ends, mark.Time))
		task.due = !open && p.Wait != ledger.ForWatermark
		task.register, task.complete = t.registers(), task.due
	}
	return task
}
