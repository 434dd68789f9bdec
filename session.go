package hivepipe

import (
	"context"
	"errors"
	"time"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/sink"
	"github.com/hivepipe/hivepipe/source"
)

// session is a stream's work under one claim.
type session struct {
	run        *run
	target     *target
	share      *source.Share // nil if this instance reads every split
	compacting *compacting

	writer  *commit.Writer
	passage *passage
	sink    *sink.Sink
	pump    *pump
}

// serve claims the share and reads it. It returns nil after a last checkpoint:
// when ctx is done, the source ends, or the splits must be dealt again.
func (s *session) serve(ctx, work context.Context) error {
	t := s.target
	splits, err := t.reader.Splits(ctx)
	if err != nil {
		return err
	}
	s.writer, err = t.table.Claim(work, commit.Claim{
		Pipeline: t.name, Splits: splits, Share: s.share, Mode: t.reader.Mode(), EventTime: t.eventTime, Interval: t.interval,
	})
	if err != nil {
		return err
	}
	defer t.release(work, s.writer)
	if err := t.reader.Assign(ctx, s.writer.Splits()); err != nil {
		return err
	}
	t.logger.InfoContext(ctx, "reading", "splits", len(s.writer.Splits()), "of", len(splits))
	work, abandon := context.WithCancel(work)
	defer abandon()
	if s.passage, s.sink, err = t.writeTo(work, s.writer); err != nil {
		return err
	}
	defer s.sink.Close()
	s.pump = s.passage.start(work, s.sink.Crowded)
	defer func() {
		abandon()
		_, _ = s.pump.stop()
	}()
	// What an earlier run left pending need not wait for the first checkpoint.
	if _, err := s.complete(work, false); err != nil {
		return err
	}
	return s.loop(ctx, work)
}

// release gives up a claim. If that fails, the next claim cleans up instead.
func (j *job) release(ctx context.Context, w *commit.Writer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := w.Close(ctx); err != nil {
		j.logger.InfoContext(ctx, "could not give up the claim", "error", err)
	}
}

func (s *session) loop(ctx, work context.Context) error {
	var revoked <-chan struct{}
	if s.share != nil {
		revoked = s.share.Revoked
	}
	ticker := time.NewTicker(s.target.interval)
	defer ticker.Stop()
	for last := false; ; {
		var asked chan<- bool
		select {
		case <-ticker.C:
		case <-s.pump.done:
		case asked = <-s.target.monitor.requests():
		case <-revoked:
		case <-ctx.Done():
		}
		last = last || ctx.Err() != nil || isClosed(revoked)
		ended, err := s.checkpoint(work, last)
		var newSplits bool
		if err == nil {
			newSplits, err = s.complete(work, ended)
		}
		if asked != nil {
			asked <- err == nil && !newSplits
		}
		if err != nil {
			return err
		}
		s.run.backoff.Reset()
		if s.run.finished = ended; ended || last {
			return nil
		}
		// A group deals out new splits by itself. Alone, the next claim takes them.
		if last = newSplits && s.share == nil; last {
			s.pump.pause()
		}
	}
}

// checkpoint commits all that has been read. Unless it is the last, reading
// goes on as soon as the files are complete.
func (s *session) checkpoint(ctx context.Context, last bool) (ended bool, _ error) {
	t, began := s.target, time.Now()
	ended, err := s.pump.stop()
	if err != nil {
		return false, err
	}
	files, err := s.sink.Flush()
	if err != nil {
		return false, err
	}
	progress, counts := s.passage.take()
	if !last && !ended {
		s.pump = s.passage.start(ctx, s.sink.Crowded)
	}
	// A bounded run is gone before a swap could end, so it starts none.
	compact := t.compacts && t.reader.Mode() == source.Unbounded
	receipt, err := s.writer.Commit(ctx, commit.Checkpoint{Files: files, Progress: progress, Compact: compact})
	if err != nil {
		return false, err
	}
	t.monitor.committed(ctx, t.job, receipt, files, counts, time.Since(began))
	t.tellSource(ctx, progress)
	return ended, nil
}

// tellSource acknowledges positions, which is only for show.
func (f *flow) tellSource(ctx context.Context, progress map[string]source.Progress) {
	acknowledger, ok := f.reader.(source.Acknowledger)
	if !ok || len(progress) == 0 {
		return
	}
	positions := make(map[string]source.Position, len(progress))
	for id, p := range progress {
		positions[id] = p.Position
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := acknowledger.Acknowledge(ctx, positions); err != nil {
		f.logger.WarnContext(ctx, "could not tell the source how far it has been read", "error", err)
	}
}

// complete runs the policies that are due. Trouble with them stops no reading,
// as they stay pending; but a source that has ended is not done without them.
func (s *session) complete(ctx context.Context, ended bool) (newSplits bool, _ error) {
	t, complete := s.target, s.writer.Complete
	if ended {
		complete = s.writer.Finish
	}
	report, err := complete(ctx, t.reader)
	t.monitor.completed(ctx, t.job, report, err)
	s.compacting.nudge(report.Status)
	if err != nil && !ended && commit.Transient(err) && !errors.Is(err, ctx.Err()) {
		t.monitor.retrying(ctx, t.job, err)
		err = nil
	}
	return report.NewSplits, err
}
