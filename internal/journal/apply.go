package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/hivepipe/hivepipe/storage"
)

// errOvertaken means that a later entry exists, whose writer has finished the
// actions of this one.
var errOvertaken = errors.New("overtaken")

// errMissing means that a file is at neither end of its move.
var errMissing = errors.New("missing")

// finish does the actions of an entry that have not been done. One that fails
// is left, with those that must follow it in its directory.
func (l *Log) finish(ctx context.Context, e *entry) error {
	todo := e.Actions
	if e.applied {
		todo = e.left
	} else if len(todo.Publish) > 0 {
		// On HDFS, writers that do this at once make each other fail.
		if err := l.attest(ctx, e.State); err != nil {
			l.logger.DebugContext(ctx, "could not note how far the journal has come", "error", err)
		}
	}
	var left Actions
	var stuck error
	blocked := map[string]bool{}
	remove := func(removals []Removal) (failed []Removal) {
		for batch := range batches(removals) {
			if dir := path(batch[0].dir()); blocked[dir] {
				failed = append(failed, batch...)
			} else if err := l.remove(ctx, batch); err != nil {
				failed, stuck = append(failed, batch...), cmp.Or(stuck, err)
				blocked[dir] = true
			}
		}
		return failed
	}
	left.Clear = remove(todo.Clear)
	for _, m := range todo.Publish {
		if blocked[path(m.dir())] {
			left.Publish = append(left.Publish, m)
		} else if err := l.publish(ctx, m); errors.Is(err, errMissing) {
			return l.missing(ctx, e, m)
		} else if err != nil {
			left.Publish, stuck = append(left.Publish, m), cmp.Or(stuck, err)
			blocked[path(m.dir())] = true
		}
	}
	left.Remove = remove(todo.Remove)
	if err := ctx.Err(); err != nil {
		return err
	}
	e.applied, e.left, e.stuck = true, left, stuck
	return nil
}

func path(location string) string { return storage.Parse(location).Path }

func (l *Log) publish(ctx context.Context, m Move) error {
	err := l.fs.Publish(ctx, m.From, m.To)
	if err == nil {
		return nil
	}
	// A failed move may have happened, by this call or by another writer's.
	// The source is looked at first: the file only ever goes from there.
	if _, fromErr := l.fs.Stat(ctx, m.From); fromErr == nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if fromErr != nil && !errors.Is(fromErr, fs.ErrNotExist) {
		return fromErr
	}
	if _, toErr := l.fs.Stat(ctx, m.To); !errors.Is(toErr, fs.ErrNotExist) {
		return toErr
	}
	if _, fromErr := l.fs.Stat(ctx, m.From); fromErr == nil && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; if the store has aborted its upload, remove %s and accept the loss with Admin.SkipMissing", err, m.From)
	} else if !errors.Is(fromErr, fs.ErrNotExist) {
		return err
	}
	return errMissing
}

// batches cuts removals into runs that lie in one directory. A run is short, so
// that a file is removed soon after it was seen to be unchanged.
func batches(removals []Removal) iter.Seq[[]Removal] {
	const most = 32
	return func(yield func([]Removal) bool) {
		for rest := removals; len(rest) > 0; {
			n, dir := 1, storage.Dir(rest[0].Location)
			for n < min(len(rest), most) && rest[n].For == rest[0].For && storage.Dir(rest[n].Location) == dir {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// remove removes those of a batch that are still as they were recorded.
func (l *Log) remove(ctx context.Context, batch []Removal) error {
	var names []string
	for _, r := range batch {
		if !r.ModTime.IsZero() {
			info, err := l.fs.Stat(ctx, r.Location)
			if errors.Is(err, fs.ErrNotExist) || err == nil && !r.Matches(info) {
				continue
			} else if err != nil {
				return err
			}
		}
		names = append(names, storage.Base(r.Location))
	}
	if len(names) == 0 {
		return nil
	}
	return storage.RemoveIn(ctx, l.fs, storage.Dir(batch[0].Location), names)
}

// RemovalOf returns the removal of a file as it is now, or of a directory.
func RemovalOf(dir string, info storage.Info) Removal {
	r := Removal{Location: storage.Join(dir, info.Name)}
	if !info.IsDir {
		r.Size, r.ModTime = info.Size, info.ModTime.UTC()
	}
	return r
}

// Matches reports whether info describes the file that r was made for. Times
// are compared in seconds, as object stores list them more finely than they
// report them.
func (r Removal) Matches(info storage.Info) bool {
	return storage.Base(r.Location) == info.Name && r.Size == info.Size && r.ModTime.Unix() == info.ModTime.Unix()
}

// missing tells a file that a later entry removed from one that is lost.
func (l *Log) missing(ctx context.Context, e *entry, m Move) error {
	dir, err := l.list(ctx)
	if err != nil {
		return err
	}
	if dir.newest() != e.Seq {
		return errOvertaken
	}
	return l.damaged("entry %d committed %s, which is neither there nor staged at %s; "+
		"restore it, or accept the loss with Admin.SkipMissing", e.Seq, m.To, m.From)
}

// Missing returns the files of the newest entry that are at neither end.
func (l *Log) Missing(ctx context.Context, s *State) ([]Move, error) {
	var missing []Move
	for _, m := range s.Actions.Publish {
		_, err := l.fs.Stat(ctx, m.From)
		if errors.Is(err, fs.ErrNotExist) {
			_, err = l.fs.Stat(ctx, m.To)
		}
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, m)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// Skip appends an entry that takes over the actions of entry seq but for the
// given moves. It fails if that entry is no longer the newest.
func (l *Log) Skip(ctx context.Context, seq int64, moves []Move) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	unfinished := func(ctx context.Context) (*State, error) {
		if err := l.refresh(ctx); err != nil {
			return nil, err
		}
		if l.last.Seq != seq {
			return nil, fmt.Errorf("the journal has gone on from entry %d to %d", seq, l.last.Seq)
		}
		return l.last.Clone(), nil
	}
	_, err := l.update(ctx, unfinished, func(s *State) error {
		s.Actions.Publish = slices.DeleteFunc(s.Actions.Publish, func(m Move) bool { return slices.Contains(moves, m) })
		s.Actions.Remove = nil // what they would have been replaced by may be what is missing
		return nil
	})
	return err
}

// CheckStaged fails if a file that a claim is about to commit is not staged.
// Before the commit that costs a reread; after it, it would stop the table.
func (l *Log) CheckStaged(ctx context.Context, claim int64, moves []Move) error {
	if len(moves) == 0 {
		return nil
	}
	infos, err := l.fs.List(ctx, storage.Dir(l.Staged(claim, 0)))
	if err != nil {
		return err
	}
	for _, m := range moves {
		if _, ok := slices.BinarySearchFunc(infos, storage.Base(m.From), func(info storage.Info, name string) int {
			return cmp.Compare(info.Name, name)
		}); !ok {
			return storage.Fail("commit", m.From, fs.ErrNotExist)
		}
	}
	return nil
}
