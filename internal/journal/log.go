package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/storage"
)

// DefaultKeep is the number of entries that are kept. Every writer of a table
// must keep the same number, so it is part of the format.
const DefaultKeep = 32

// A writer that loses a race waits for up to the time that its try took, or
// maxPause. That doubles with each loss, but only so often, or it would starve.
const (
	maxPause     = 250 * time.Millisecond
	maxDoublings = 3
)

// ErrNone means that the table has no journal.
var ErrNone = fmt.Errorf("%w: no pipeline has written the table", catalog.ErrNotFound)

// ErrUnchanged is returned by a change that wants no entry.
var ErrUnchanged = errors.New("unchanged")

// Log reads and appends to one table's journal. It is safe for concurrent use.
type Log struct {
	Layout
	dir    string // of the entries
	fs     storage.FS
	now    func() time.Time
	logger *slog.Logger
	keep   int64
	pause  func(context.Context, time.Duration)
	decode func([]byte, int64) (*State, error)

	mu      sync.Mutex
	last    *entry     // the newest that was read or written, and found trustworthy
	altered [][]string // the partitions that Repair has yet to look at
}

type entry struct {
	*State
	data []byte
	// applied is set once the actions have been tried. Those that failed are
	// left, for the reason in stuck.
	applied bool
	left    Actions
	stuck   error
}

// New returns the log of the table at location. It does no I/O.
func New(fsys storage.FS, location string, now func() time.Time, logger *slog.Logger) *Log {
	l := &Log{
		Layout: Layout(location), dir: Layout(location).Journal(), fs: fsys, now: now, keep: DefaultKeep, pause: pause, decode: decode,
		logger: cmp.Or(logger, slog.New(slog.DiscardHandler)),
	}
	if s, ok := fsys.(Simulated); ok {
		l.keep, l.pause, l.decode = s.Keep, s.Pause, s.decode
	}
	return l
}

// pause sleeps for a random time up to most, or until ctx is done.
func pause(ctx context.Context, most time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(rand.N(most + 1)):
	}
}

// Peek returns the newest entry as it is stored, without finishing its
// actions, so it needs no right to write. It fails with [ErrNone] if there
// has never been one.
func (l *Log) Peek(ctx context.Context) (*State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.refresh(ctx); err != nil {
		return nil, err
	}
	return l.last.Clone(), nil
}

// Head returns the newest entry, having finished its actions. The Actions
// that it still lists have failed, and [Log.Stuck] says why.
func (l *Log) Head(ctx context.Context) (*State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head(ctx)
}

// Stuck returns why the last entry's actions could not all be done, or nil.
// They block nothing: each entry takes them over and tries again.
func (l *Log) Stuck() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last.stuck
}

// Update appends the entry that change makes of the head, and does its
// actions. Change gets the next Seq and Time, and is called again whenever
// another writer is first. If it returns [ErrUnchanged], Update returns the
// head. An error that wraps [ErrUnknown] leaves open whether the entry stands.
func (l *Log) Update(ctx context.Context, change func(*State) error) (*State, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.update(ctx, l.head, change)
}

func (l *Log) update(ctx context.Context, head func(context.Context) (*State, error), change func(*State) error) (*State, error) {
	for lost := 0; ; lost++ {
		began := l.now()
		next, err := head(ctx)
		if err != nil {
			return nil, err
		}
		next.Seq, next.Time = next.Seq+1, l.now().UTC()
		if err := change(next); errors.Is(err, ErrUnchanged) {
			return l.last.remainder(), nil
		} else if err != nil {
			return nil, err
		}
		if won, err := l.append(ctx, next); err != nil {
			return nil, err
		} else if won {
			return l.last.remainder(), nil
		}
		// Writers that all try again at once only load the storage.
		l.pause(ctx, min(max(l.now().Sub(began), 0), maxPause)<<min(lost, maxDoublings))
	}
}

// Rest appends an entry with no actions if the head has some, so that files
// which are moved away later alarm nobody.
func (l *Log) Rest(ctx context.Context) error {
	tried := false
	_, err := l.Update(ctx, func(s *State) error {
		// Whoever wins the race has the same duty.
		if tried || s.Actions.Len() == l.last.Actions.Len() {
			return ErrUnchanged
		}
		tried = true
		return nil
	})
	return err
}

// remainder returns the state, with only the actions that are left.
func (e *entry) remainder() *State {
	s := *e.State
	if e.applied {
		s.Actions = e.left
	}
	return s.Clone()
}

func (l *Log) head(ctx context.Context) (*State, error) {
	for {
		if err := l.refresh(ctx); err != nil {
			return nil, err
		}
		if err := l.finish(ctx, l.last); !errors.Is(err, errOvertaken) {
			return l.last.remainder(), err
		}
	}
}

// refresh makes l.last the newest entry.
func (l *Log) refresh(ctx context.Context) error {
	dir, err := l.list(ctx)
	for err == nil {
		seq := dir.newest()
		if err := l.checkProgress(seq); err != nil {
			return err
		}
		location := l.entryDir(seq) + "/" + entryFile
		data, readErr := storage.ReadFile(ctx, l.fs, location)
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
			return readErr
		}
		if l.last != nil && bytes.Equal(data, l.last.data) {
			return nil
		}
		if dir, err = l.list(ctx); err != nil || !l.trusts(dir, seq) {
			continue
		}
		if readErr != nil {
			return l.damaged("%s is missing", location)
		}
		return l.adopt(location, data, seq)
	}
	return err
}

func (l *Log) checkProgress(newest int64) error {
	switch {
	case newest == 0 && l.last == nil:
		return fmt.Errorf("%s: %w", l.Journal(), ErrNone)
	case newest == 0:
		return l.damaged("it is gone: the table was dropped, renamed or overwritten")
	case l.last != nil && newest < l.last.Seq:
		return l.damaged("it went back from entry %d to %d: it was replaced", l.last.Seq, newest)
	}
	return nil
}

func (l *Log) adopt(location string, data []byte, seq int64) error {
	s, err := l.decode(data, seq)
	if err != nil {
		return l.damaged("%s: %v", location, err)
	}
	if l.last != nil && (s.ID != l.last.ID || s.Seq == l.last.Seq) {
		return l.damaged("it was replaced by journal %s", s.ID)
	}
	l.last = &entry{State: s, data: data}
	return nil
}

// trusts reports whether entry seq, as read or written before the listing, is
// the one that history went through. Once an entry has been trimmed, a writer
// that slept can create another of its number.
func (l *Log) trusts(dir listing, seq int64) bool { return dir.newest()-seq < l.keep }

// append reports false if another writer took the number.
func (l *Log) append(ctx context.Context, s *State) (bool, error) {
	data, err := encode(s)
	if err != nil {
		return false, err
	}
	err = l.fs.CreateOnce(ctx, l.entryDir(s.Seq), entryFile, data)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	var dir listing
	if err == nil {
		dir, err = l.list(ctx)
	}
	if err == nil && !l.trusts(dir, s.Seq) {
		err = fmt.Errorf("the journal is at entry %d already", dir.newest())
	}
	if err != nil {
		return false, fmt.Errorf("append entry %d: %w: %w", s.Seq, ErrUnknown, err)
	}
	if s.Seq > 1 && dir.newest() == s.Seq && !slices.Contains(dir.entries, s.Seq-1) {
		// It would pass for the journal of the table that takes this one's place.
		return false, errors.Join(l.checkProgress(0), l.fs.RemoveAll(ctx, l.entryDir(s.Seq)))
	}
	previous := l.last
	l.last = &entry{State: s, data: data}
	if err := l.finish(ctx, l.last); errors.Is(err, errOvertaken) {
		return true, nil
	} else if err != nil {
		return false, fmt.Errorf("finish entry %d: %w: %w", s.Seq, ErrUnknown, err)
	}
	l.tidy(ctx, dir, previous)
	return true, nil
}

func (l *Log) damaged(format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", l.Journal(), ErrDamaged, fmt.Sprintf(format, args...))
}

// listing is the content of the journal's directory.
type listing struct {
	entries []int64 // ascending
	others  []string
}

func (d listing) newest() int64 {
	if len(d.entries) == 0 {
		return 0
	}
	return d.entries[len(d.entries)-1]
}

func (l *Log) list(ctx context.Context) (listing, error) {
	infos, err := l.fs.List(ctx, l.dir)
	dir := listing{entries: make([]int64, 0, len(infos))}
	for _, info := range infos {
		if seq, err := strconv.ParseInt(info.Name, 10, 64); err == nil {
			dir.entries = append(dir.entries, seq)
		} else {
			dir.others = append(dir.others, info.Name)
		}
	}
	slices.Sort(dir.entries)
	return dir, err
}
