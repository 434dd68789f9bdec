package journal

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/hivepipe/hivepipe/storage"
)

// tidy trims the journal after an append, and sweeps if that may find
// something. A failure stops nothing: the next writer tries again.
func (l *Log) tidy(ctx context.Context, dir listing, previous *entry) {
	s := l.last.remainder()
	err := l.trim(ctx, dir, s.Seq)
	if previous == nil || s.Seq%l.keep == 0 || frees(previous.remainder(), s) {
		err = errors.Join(err, l.sweep(ctx, s))
	}
	if err != nil {
		l.logger.WarnContext(ctx, "could not tidy the journal", "error", err)
	}
}

// frees reports whether a staging directory that before needed is free after.
func frees(before, after *State) bool {
	return slices.ContainsFunc(before.Claims, func(c Claim) bool { return after.Sweepable(c.ID) }) ||
		slices.ContainsFunc(before.Unpublished(), func(m Move) bool { return m.Claim != 0 && after.Sweepable(m.Claim) }) ||
		slices.ContainsFunc(before.Swaps, func(w Swap) bool { return w.Phase.HoldsFiles() && after.Sweepable(w.ID) })
}

func (l *Log) trim(ctx context.Context, dir listing, head int64) error {
	var errs []error
	for _, seq := range dir.entries {
		if head-seq >= l.keep {
			errs = append(errs, l.fs.RemoveAll(ctx, l.entryDir(seq)))
		}
	}
	// What a crashed append left behind. A younger one may be under way.
	for _, name := range dir.others {
		number, _, _ := strings.Cut(strings.TrimPrefix(name, "."), ".")
		if seq, err := strconv.ParseInt(number, 10, 64); err == nil && head-seq >= l.keep {
			errs = append(errs, l.fs.RemoveAll(ctx, storage.Join(l.Journal(), name)))
		}
	}
	return errors.Join(errs...)
}

// Close retires a claim if it is live, and removes what it staged in vain.
func (l *Log) Close(ctx context.Context, claim int64) error {
	retire := func(s *State) error {
		if _, err := s.Live(claim); err != nil {
			return ErrUnchanged
		}
		s.Retire(claim)
		return nil
	}
	head, err := l.Update(ctx, retire)
	if errors.Is(err, ErrUnknown) {
		head, err = l.Update(ctx, retire) // unlike other changes, it can be repeated
	}
	if err != nil {
		return err
	}
	return l.sweep(ctx, head)
}

// sweep removes the staging directories of claims that have ended.
func (l *Log) sweep(ctx context.Context, applied *State) error {
	infos, err := l.fs.List(ctx, l.Staging())
	errs := []error{err}
	for _, info := range infos {
		if claim, err := strconv.ParseInt(info.Name, 10, 64); err == nil && applied.Sweepable(claim) {
			errs = append(errs, l.fs.RemoveAll(ctx, storage.Join(l.Staging(), info.Name)))
		}
	}
	return errors.Join(errs...)
}
