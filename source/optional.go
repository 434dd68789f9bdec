package source

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// Sharer is a [Reader] whose splits are dealt out among the instances that
// have one Options.Consumer. Who reads what is only a matter of efficiency:
// the journal keeps the result right whatever the deal.
type Sharer interface {
	// Join ends the previous share, if there is one, and blocks until the
	// splits have been dealt again. Close leaves the group.
	Join(ctx context.Context) (Share, error)
}

// Share is the part of a source that one instance is to read.
type Share struct {
	// Splits holds IDs, and may be empty.
	Splits []string
	// Revoked is closed when the splits must be dealt again, also because one
	// was added or removed. The others wait, within the group's timeout, while
	// this instance commits and calls Join.
	Revoked <-chan struct{}
}

// Acknowledger is a [Reader] that wants to know what has been committed.
type Acknowledger interface {
	// Acknowledge reports positions by split ID. It is for show, such as lag
	// dashboards: a failure loses nothing.
	Acknowledge(ctx context.Context, positions map[string]Position) error
}

// Replayer is a [Reader] that can decode a rejected record again.
type Replayer interface {
	// Replay returns the record's rows, or a *format.RecordError if it is
	// still at fault, or both if the error's Kept is set.
	Replay(ctx context.Context, split string, record Record) (arrow.RecordBatch, error)
}

// Pruner is a [Reader] that can tell a deleted split from one that it merely
// does not read. Only a deleted one stops holding the watermark back.
type Pruner interface {
	// Deleted returns those of the split IDs that are known to exist no longer.
	Deleted(ctx context.Context, ids []string) ([]string, error)
}

// Zoner is a [Reader] whose timestamps have a zone even if it is given none.
type Zoner interface {
	// Zone returns the zone that the timestamps are in, or nil for UTC.
	Zone() *time.Location
}
