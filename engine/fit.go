package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source"
)

// These stop a new job that is set up for other messages than it gets, before
// it has stored a row. Once a job has, an odd message is only counted.

const (
	// maxHeld bounds the rows that a read holds back while none has matched a column.
	maxHeld = 10_000
	// namesShown bounds the keys that an error lists.
	namesShown = 12
)

// checkFit returns why a checkpoint must not be committed, or nil.
func (a *attempt) checkFit(ctx context.Context, c *Checkpoint) error {
	if a.fresh && !a.proven {
		err := a.misfit(c)
		if err != nil && a.begunElsewhere != nil {
			begun, lookErr := a.begunElsewhere(ctx)
			if lookErr != nil {
				return lookErr
			}
			a.proven = begun
		}
		if err != nil && !a.proven {
			return err
		}
		a.proven = a.proven || c.Rows > 0
	}
	if c.needed != nil {
		return a.learn(c.needed)
	}
	return nil
}

func (a *attempt) misfit(c *Checkpoint) error {
	t := c.fit
	// Fields that are stored without a column of their own are not lost, unless they are an envelope.
	stored := t.envelope == "" && (c.needed != nil || a.follower.Mode == KeepUnknown && len(t.unknown) > 0)
	switch {
	case t.rows == 0:
		return nil
	case !a.matched.Load() && !stored:
		return a.unmatchedError(t)
	case c.needed != nil || c.Rows == 0:
		return nil
	}
	if name := a.EventTime.Column; a.timeAt >= 0 && !t.timed && a.mayBeMisspelt(name, t) {
		return fmt.Errorf("none of the first %d rows has the event time %s, so none would reach a partition of its time or move the watermark. "+
			"%sName the event time as the messages do: case does not matter, but underscores do", t.rows, name, t.describe())
	}
	for i, key := range a.follower.keyColumns {
		hasValue := func(f commit.File) bool { return !f.HoldsDeadLetters() && f.Partition[i] != partition.Default }
		if key == "" || a.isStatic(key) || a.Commit.Scheme.Gives(key) || slices.ContainsFunc(c.files, hasValue) || !a.mayBeMisspelt(key, t) {
			continue
		}
		advice := "To take it from the event time, name it in PartitionBy. "
		if columns := a.follower.table.Columns; columns.Index(key) >= 0 && columns[columns.Index(key)].Type.Kind.HasClock() {
			advice = "" // the table divides it into hours or days itself
		}
		return fmt.Errorf("none of the first %d rows has a value for the partition key %s, so all would go to %s. %s%s",
			c.Rows, key, partition.Default, advice, t.describe())
	}
	return nil
}

// mayBeMisspelt reports whether a column that is always NULL is so because the
// messages lack a field, and not because they say null.
func (a *attempt) mayBeMisspelt(column string, t fitTally) bool {
	if decoded := a.reader.Schema(); decoded.Index(column) >= 0 {
		return slices.Contains(t.absent, decoded[decoded.Index(column)].Name)
	}
	return len(t.absent)+len(t.unknown) > 0
}

func (a *attempt) unmatchedError(t fitTally) error {
	t.absent = nil
	columns := list(a.reader.Schema().Names())
	if t.envelope != "" {
		return fmt.Errorf("none of the first %d rows can fill the columns %s. %sThey look like envelopes, which the format %s reads. "+
			"To store them as they are, add columns for their keys", t.rows, columns, t.describe(), t.envelope)
	}
	return fmt.Errorf("none of the first %d rows has a field for any of the columns %s, so all would be NULL. "+
		"%sCheck the topic, the format and the names of the columns", t.rows, columns, t.describe())
}

// describe says in whole sentences how the messages differ from the columns.
func (t *fitTally) describe() (text string) {
	if len(t.absent) > 0 {
		text = "No message has " + list(t.absent) + ". "
	}
	if len(t.unknown) > 0 {
		text += "The messages have these keys with no column: " + list(t.names()) + ". "
	}
	return text
}

func list(names []string) string {
	if len(names) > namesShown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), len(names)-namesShown)
	}
	return strings.Join(names, ", ")
}

// admit takes a batch through, and releases it. A read has no commit to refuse,
// so it holds batches back until a message has matched a column.
func (a *attempt) admit(b source.Batch) error {
	a.mu.Lock()
	a.fit.add(b)
	fit := a.fit
	a.uncommitted += int64(len(b.Rejects))
	if b.Rows != nil {
		a.uncommitted += b.Rows.NumRows()
	}
	a.mu.Unlock()
	if fit.rows > fit.unmatched {
		a.matched.Store(true)
	}
	if a.outgrown(b.Drift) {
		b.Release()
		return nil
	}
	if !a.out.traits().inline || !a.fresh {
		if r, ok := a.reader.(offsetsReuser); ok {
			defer r.ReuseOffsets(b.Offsets)
		}
		return a.pass(b)
	}
	a.held = append(a.held, b)
	if fit.rows > 0 && !a.matched.Load() {
		if fit.rows >= maxHeld || a.holdsAll() {
			return a.unmatchedError(fit)
		}
		return nil
	}
	for len(a.held) > 0 {
		b, a.held = a.held[0], a.held[1:]
		if err := a.pass(b); err != nil {
			return err
		}
	}
	return nil
}

// holdsAll reports whether the batches that are held back are all that the splits had at the start.
func (a *attempt) holdsAll() bool {
	return !slices.ContainsFunc(a.splits, func(s source.Split) bool {
		reachesEnd := func(b source.Batch) bool { return b.Split == s.ID && b.Next.Offset >= s.End }
		return s.End == source.UnknownEnd || s.Position.Offset < s.End && !slices.ContainsFunc(a.held, reachesEnd)
	})
}

// checkChanges refuses the updates and deletes of a change log if the source
// says which they are, but neither the table nor a step takes notice.
func (a *attempt) checkChanges(b source.Batch) error {
	f, column := &a.follower, b.Drift.Operation
	if b.Drift.Changes == 0 || a.out.traits().inline || f.usage.Opaque || f.usage.Reads.Index(column) >= 0 ||
		!f.usage.ListsColumns && f.table.Schema().Index(column) >= 0 {
		return nil
	}
	return fmt.Errorf("split %s has updates or deletes, which would be stored as if they were inserts: the column %s must reach the table", b.Split, column)
}

// offsetsReuser is a reader that takes back the Offsets of its batches, which
// are most of a stream's garbage. It is not one of source.Capabilities, since a
// reader that wraps it may still need them, and is meant to hide it.
type offsetsReuser interface{ ReuseOffsets([]int64) }
