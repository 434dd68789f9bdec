// Package union runs UNION ALL in one pipeline.
//
// A pipeline has one source and one chain of steps. So [Source] reads its branches
// side by side into batches that have the columns of all of them, and [Each] and
// [Merge] send each row through the steps of its own branch. Positions, watermarks
// and bad records are thus the pipeline's business, as with any other source.
package union

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/panics"
	"github.com/hivepipe/hivepipe/internal/parallel"
	"github.com/hivepipe/hivepipe/source"
)

// Branch is one of the sources of a union.
type Branch struct {
	Source source.Source
	// Prefix goes before the IDs of its splits, if another branch has the same.
	Prefix string
}

// Source reads all of its branches. It can be resumed only if all of them can.
type Source []Branch

// Open implements source.Source.
func (s Source) Open(ctx context.Context, opts source.Options) (source.Reader, error) {
	r := &reader{branches: s, mode: source.Bounded, owners: map[string]int{}}
	opts.Schema = nil
	var schemas []catalog.Schema
	var zone *time.Location
	modes := map[source.Mode]bool{}
	for _, branch := range s {
		opened, can, err := source.Open(ctx, branch.Source, opts)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.readers, r.can = append(r.readers, opened), append(r.can, can)
		schemas, modes[opened.Mode()] = append(schemas, opened.Schema()), true
		zone = cmp.Or(zone, can.Zone)
	}
	switch {
	case modes[source.Unbounded] && modes[source.OneShot]:
		return nil, errors.Join(errors.New("a stream cannot be united with a source that has no positions"), r.Close())
	case modes[source.Unbounded]:
		r.mode = source.Unbounded
	case modes[source.OneShot]:
		r.mode = source.OneShot
	}
	r.layout = newLayout(schemas, opts.Allocator)
	can := source.Capabilities{Acknowledge: r.Acknowledge, Replay: r.Replay, Zone: zone}
	if slices.ContainsFunc(r.can, func(branch source.Capabilities) bool { return branch.CatchUp != nil }) {
		can.CatchUp = r.CatchUp
	}
	opts.Declare(can)
	return r, nil
}

type reader struct {
	branches Source
	readers  []source.Reader
	can      []source.Capabilities
	mode     source.Mode
	layout   *layout

	mu     sync.Mutex
	owners map[string]int // the branch of each split
	// Branches that end are read one after another, and current is the first that has not.
	current int
	// Streams are read ahead, so that a quiet one holds up no other.
	ahead *readAhead
}

func (r *reader) Schema() catalog.Schema { return r.layout.schema }

func (r *reader) Mode() source.Mode { return r.mode }

func (r *reader) Splits(ctx context.Context) (all []source.Split, _ error) {
	for i, branch := range r.readers {
		splits, err := branch.Splits(ctx)
		if err != nil {
			return nil, err
		}
		for _, split := range splits {
			split.ID = r.branches[i].Prefix + split.ID
			if split.Family != "" {
				split.Family = r.branches[i].Prefix + split.Family
			}
			if err := r.own(split.ID, i); err != nil {
				return nil, err
			}
			all = append(all, split)
		}
	}
	return all, nil
}

func (r *reader) own(split string, branch int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if other, known := r.owners[split]; known && other != branch {
		return fmt.Errorf("queries %d and %d of a UNION ALL both read %s; give their tables the same brokers and topic, spelled alike", other+1, branch+1, split)
	}
	r.owners[split] = branch
	return nil
}

// find returns a split's branch, and the ID that it has there.
func (r *reader) find(ctx context.Context, split string) (branch int, id string, _ error) {
	for looked := false; ; looked = true {
		r.mu.Lock()
		branch, known := r.owners[split]
		r.mu.Unlock()
		switch {
		case known:
			return branch, strings.TrimPrefix(split, r.branches[branch].Prefix), nil
		case looked:
			return 0, "", fmt.Errorf("no query of the UNION ALL reads %s", split)
		}
		if _, err := r.Splits(ctx); err != nil {
			return 0, "", err
		}
	}
}

func (r *reader) Assign(ctx context.Context, splits []source.Split) error {
	r.ahead.stop()
	r.ahead, r.current = nil, 0
	shares := make([][]source.Split, len(r.readers))
	for _, split := range splits {
		i, id, err := r.find(ctx, split.ID)
		if err != nil {
			return err
		}
		split.ID, split.Family = id, strings.TrimPrefix(split.Family, r.branches[i].Prefix)
		shares[i] = append(shares[i], split)
	}
	for i, branch := range r.readers {
		if err := branch.Assign(ctx, shares[i]); err != nil {
			return err
		}
	}
	if r.mode == source.Unbounded {
		r.ahead = startReading(context.WithoutCancel(ctx), len(r.readers), r.readBranch)
	}
	return nil
}

func (r *reader) Read(ctx context.Context) (source.Batch, error) {
	if r.ahead != nil {
		return r.ahead.next(ctx)
	}
	for {
		r.mu.Lock()
		i := r.current
		r.mu.Unlock()
		if i == len(r.readers) {
			return source.Batch{}, io.EOF
		}
		batch, err := r.readBranch(ctx, i)
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return batch, err
		}
		r.mu.Lock()
		r.current = max(r.current, i+1)
		r.mu.Unlock()
	}
}

func (r *reader) readBranch(ctx context.Context, i int) (source.Batch, error) {
	batch, err := r.readers[i].Read(ctx)
	if err != nil {
		return batch, err
	}
	batch.Split, batch.Rows, batch.Zoned = r.branches[i].Prefix+batch.Split, r.layout.widen(i, batch.Rows), nil
	return batch, nil
}

// CatchUp is that of source.Capabilities.
func (r *reader) CatchUp(ctx context.Context) map[string]int64 {
	found := make([]map[string]int64, len(r.can))
	// Side by side, or a slow server would use up the time of the other branches.
	errs := parallel.Each(len(r.can), len(r.can), func(i int) (err error) {
		if catchUp := r.can[i].CatchUp; catchUp != nil {
			panics.Guard(func() error {
				found[i] = catchUp(ctx)
				return nil
			}, func(result error) { err = result })
		}
		return err
	})
	if err := errors.Join(errs...); err != nil {
		panic(err) // again, on the caller's goroutine, where it ends only the job
	}
	offsets := map[string]int64{}
	for i := range found {
		for id, offset := range found[i] {
			offsets[r.branches[i].Prefix+id] = offset
		}
	}
	return offsets
}

// Acknowledge is that of source.Capabilities.
func (r *reader) Acknowledge(ctx context.Context, positions map[string]source.Position) (err error) {
	shares := map[int]map[string]source.Position{}
	for split, position := range positions {
		i, id, err := r.find(ctx, split)
		if err != nil {
			continue // a query that the statement no longer has
		}
		if shares[i] == nil {
			shares[i] = map[string]source.Position{}
		}
		shares[i][id] = position
	}
	for i, share := range shares {
		if acknowledge := r.can[i].Acknowledge; acknowledge != nil {
			err = errors.Join(err, acknowledge(ctx, share))
		}
	}
	return err
}

// Replay is that of source.Capabilities.
func (r *reader) Replay(ctx context.Context, split string, record source.Record) (arrow.RecordBatch, error) {
	i, id, err := r.find(ctx, split)
	if err != nil {
		return nil, err
	}
	if r.can[i].Replay == nil {
		return nil, fmt.Errorf("the source of %s cannot decode a record again", split)
	}
	rows, err := r.can[i].Replay(ctx, id, record)
	return r.layout.widen(i, rows), err
}

func (r *reader) Close() (err error) {
	r.ahead.stop()
	for _, branch := range r.readers {
		err = errors.Join(err, branch.Close())
	}
	return err
}
