package engine

import (
	"context"
	"errors"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
)

// stream is the output that commits at every checkpoint, with its positions.
type stream struct {
	staging
	claim    commit.Claim
	share    *source.Share // nil until the group has been joined, or if there is none
	admitted bool
	resume   bool // it takes over from a later revision that has gone
	claimed  bool // the writer's claim is this attempt's
	// unreported are the claim's splits until its first commit, which acknowledges
	// even the quiet ones: their last reader may have died before it could.
	unreported []source.Split
}

func (*stream) traits() traits { return traits{periodic: true, resumes: true} }

func (s *stream) begin(ctx, work context.Context) (a assignment, err error) {
	if err := s.survey(ctx); err != nil {
		return a, err
	}
	if s.can.Join != nil && (s.share == nil || isClosed(s.share.Revoked)) {
		if err := s.join(ctx); err != nil {
			return a, err
		}
	}
	w, err := s.table.Claim(work, s.claim)
	if err != nil {
		return a, err
	}
	s.claimed, s.resume, s.unreported = true, false, w.Splits()
	s.Monitor.claimed(w.Pipeline())
	s.logger.InfoContext(ctx, "reading", "splits", len(w.Splits()), "of", len(s.claim.Splits))
	a = assignment{splits: w.Splits(), fresh: w.Fresh(), begunElsewhere: w.BegunElsewhere}
	if s.share != nil {
		a.revoked = s.share.Revoked
	}
	return a, s.stageWith(work, w, w.Pipeline())
}

// survey describes the claim that the source's present splits call for.
func (s *stream) survey(ctx context.Context) error {
	splits, err := s.reader.Splits(ctx)
	if err != nil {
		return err
	}
	if err := s.member.read(ctx, s.table.Definition().Location, splits); err != nil {
		return err
	}
	s.claim = commit.Claim{
		Job: s.identity(), Splits: splits, Share: s.share, Mode: s.reader.Mode(), Capabilities: s.can,
		EventTime: s.EventTime, Interval: s.Interval, Merger: s.merger(), Resume: s.resume,
	}
	if s.admitted {
		// By now other instances of the job may rightly have read past where this one stops.
		s.claim.Capabilities.Range = nil
	}
	return nil
}

// join gets a share of the splits, once the table has said that it would let the job in.
func (s *stream) join(ctx context.Context) error {
	s.share = nil
	if err := s.table.Admit(ctx, s.claim); err != nil {
		return err
	}
	s.admitted = true
	share, err := s.can.Join(ctx)
	if err != nil {
		return err
	}
	s.share = &share
	return s.survey(ctx) // the share may hold splits that are new
}

func (s *stream) commit(ctx context.Context, c *Checkpoint) (restart bool, _ error) {
	receipt, err := s.writer.Commit(ctx, commit.Checkpoint{Files: c.files, Progress: c.progress})
	if err != nil {
		return false, err
	}
	s.committed(ctx, receipt, c)
	s.acknowledge(ctx, c.progress, s.unreported...)
	s.unreported = nil
	if receipt.Early && s.compactor != nil && !s.compactor.InPlace() {
		s.warnOfEarlyRegistration(ctx)
	}

	complete := s.writer.Complete
	if c.ended && s.can.Drain == nil { // a drained source has only stopped: its next run adds more
		complete = s.writer.Finish
	} else if c.routine {
		complete = s.writer.CompleteShared
	}
	report, err := complete(ctx, s.reader)
	s.completed(ctx, report, err)
	c.partial = s.share != nil && report.Unread
	if err == nil && s.compactor != nil {
		if err := s.compactor.Step(ctx); err != nil && ctx.Err() == nil {
			s.logger.WarnContext(ctx, "could not merge a partition's files; its rows are safe", "error", err)
		}
	}
	// Trouble with policies stops no reading, as they stay pending. But a source
	// that has ended is not done without them.
	if err != nil && !c.ended && commit.Transient(err) && !errors.Is(err, ctx.Err()) {
		s.retrying(ctx, err)
		err = nil
	}
	// A group assigns new splits by itself. Alone, the next claim takes them.
	return report.NewSplits && s.share == nil, err
}

// fenced returns what follows from having been fenced. An instance of a group
// joins again. One that read alone has been replaced, perhaps by another revision.
func (s *stream) fenced(ctx context.Context, cause error) error {
	if s.can.Join != nil {
		s.share = nil
		return retry.Mark(cause)
	}
	if err := s.table.Admit(ctx, s.claim); errors.Is(err, commit.ErrSuperseded) || errors.Is(err, commit.ErrRefused) {
		return err
	}
	return cause
}

func (s *stream) end(ctx context.Context, _ map[string]source.Progress) {
	s.stopStaging()
	if s.claimed {
		s.release(ctx, s.writer)
	}
	s.claimed = false
}

func (s *stream) close(ctx context.Context, cause error) {
	if s.writer == nil {
		s.failedToStart(ctx, s.table, cause)
	}
	// Being replaced is no failure of the job, which goes on elsewhere.
	if errors.Is(cause, commit.ErrFenced) || errors.Is(cause, commit.ErrRefused) {
		cause = nil
	}
	if s.writer != nil && !errors.Is(cause, commit.ErrTableChanged) { // after which it is opened again
		if err := s.writer.Leave(ctx, cause); err != nil {
			s.logger.InfoContext(ctx, "could not note in the journal that the job stops", "error", err)
		}
	}
	s.flow.close()
}
