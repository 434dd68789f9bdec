package commit

import (
	"context"
	"fmt"
	"time"

	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/source"
)

// Status is a snapshot of a table's journal.
type Status struct {
	Table string `json:"table"`
	// Sequence and Updated are the newest entry and its time.
	Sequence int64     `json:"sequence"`
	Updated  time.Time `json:"updated"`
	Zone     string    `json:"zone,omitempty"`
	// Watermark is zero while there is none.
	Watermark time.Time       `json:"watermark,omitzero"`
	Splits    []SplitStatus   `json:"splits"`
	Pending   []PendingStatus `json:"pending"`
	// WaitingFiles counts files that are committed but not yet visible.
	WaitingFiles int `json:"waitingFiles"`
	// Compacting holds the partitions whose files are being swapped for merged ones.
	Compacting []string `json:"compacting,omitempty"`
	// Instance is set only in the status that a pipeline gives of itself.
	Instance Instance `json:"instance,omitzero"`
}

// Instance describes one running copy of a pipeline. Its counts are of what it
// has committed since it was built.
type Instance struct {
	Pipeline string `json:"pipeline"`
	Running  bool   `json:"running"`
	// Trouble is the error that it is trying to get past, or that stopped it.
	Trouble        string    `json:"trouble,omitempty"`
	LastCheckpoint time.Time `json:"lastCheckpoint,omitzero"`
	Counts
	Checkpoints int64 `json:"checkpoints"`
	// Partitions counts the times that a partition's policies ran.
	Partitions  int64 `json:"partitions"`
	Compactions int64 `json:"compactions"`
	Retries     int64 `json:"retries"`
}

// Counts accounts for every record of one or more checkpoints.
type Counts struct {
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// Late rows were stored in partitions that the watermark had passed.
	Late int64 `json:"late"`
	// Ahead rows were stored, but were too far ahead of the clock to move the watermark.
	Ahead int64 `json:"ahead"`
	// DeadLetters are records that were set aside, or lost a field.
	DeadLetters int64 `json:"deadLetters"`
	// Skipped records, such as tombstones, rightly gave no row.
	Skipped int64 `json:"skipped"`
	// Lost offsets were gone before they could be read.
	Lost int64 `json:"lost"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	*c = Counts{
		c.Rows + other.Rows, c.Files + other.Files, c.Bytes + other.Bytes, c.Late + other.Late,
		c.Ahead + other.Ahead, c.DeadLetters + other.DeadLetters, c.Skipped + other.Skipped, c.Lost + other.Lost,
	}
}

// SplitStatus describes one split of one pipeline.
type SplitStatus struct {
	Pipeline string `json:"pipeline"`
	ID       string `json:"id"`
	// Offset is the committed position.
	Offset int64 `json:"offset"`
	// Lag is how far the split's end was beyond Offset when last seen, or -1
	// if that is unknown.
	Lag       int64     `json:"lag"`
	Watermark time.Time `json:"watermark,omitzero"`
	// Idle is set if the watermark does not wait for the split.
	Idle bool `json:"idle"`
	// Claimed is set if a writer took the split and has not given it up. That
	// writer may have crashed since.
	Claimed bool `json:"claimed"`
}

// PendingStatus describes a partition whose policies have yet to run.
type PendingStatus struct {
	Pipeline  string    `json:"pipeline,omitempty"`
	Partition string    `json:"partition"`
	Since     time.Time `json:"since"`
	// WaitingFor says why in plain words.
	WaitingFor string `json:"waitingFor"`
}

// Status reads the journal and nothing else of a pipeline's, so it works from
// any process and needs no right to write.
func (a Admin) Status(ctx context.Context) (Status, error) {
	table, log, err := a.open(ctx)
	if err != nil {
		return Status{}, err
	}
	head, err := log.Peek(ctx)
	if err != nil {
		return Status{}, err
	}
	return statusOf(table.FullName(), head, journal.Survey{Time: a.now()}), nil
}

// statusOf describes s. Splits outside the survey are taken as last seen.
func statusOf(table string, s *journal.State, v journal.Survey) Status {
	v.Assume = true
	mark := s.Mark(v)
	status := Status{
		Table: table, Sequence: s.Seq, Updated: s.Time, Zone: s.Zone, Watermark: mark.Time, WaitingFiles: len(s.Unpublished()),
		Splits: []SplitStatus{}, Pending: []PendingStatus{},
	}
	for _, split := range s.Splits {
		status.Splits = append(status.Splits, SplitStatus{
			Pipeline: split.Pipeline, ID: split.ID, Offset: split.Position.Offset, Lag: lag(split, v),
			Watermark: split.Watermark, Idle: split.IdleAfter > 0 && v.Idle(split), Claimed: split.Owner != 0,
		})
	}
	held := s.Held()
	for _, p := range s.Pending {
		reason := "its files, which are committed but not yet published"
		if swap := s.Swap(p.Partition); swap != nil && held[p.Partition] {
			reason = "its newest files, which wait for a compaction to end"
		} else if !held[p.Partition] {
			reason = explain(p, mark, v)
		}
		status.Pending = append(status.Pending, PendingStatus{p.Pipeline, p.Partition, p.Since, reason})
	}
	for _, swap := range s.Swaps {
		status.Compacting = append(status.Compacting, swap.Partition)
	}
	return status
}

func lag(split journal.Split, v journal.Survey) int64 {
	end, _ := v.End(split)
	if end == source.UnknownEnd {
		return -1
	}
	return max(0, end-split.Position.Offset)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func explain(p journal.Pending, mark journal.Mark, v journal.Survey) string {
	switch {
	case p.Due(v.Time, mark.Time):
		return "its policies, which are due: they run at a writer's next checkpoint, and again after a failure"
	case p.Wait == journal.Never:
		return "the catalog to learn of its files; it gets no marker, as it has no time or its rows have no event time"
	case p.Wait == journal.ForEnd:
		return "the end of the input"
	case p.Wait == journal.ForClock:
		return "the commit delay, which ends at " + stamp(p.At)
	}
	reason := "the watermark to reach " + stamp(p.At) + ": "
	switch slowest := mark.Slowest; {
	case mark.Idle && !mark.Time.IsZero():
		return reason + "every split is idle, so it rests at " + stamp(mark.Time) + " until a later event comes, unless FollowClock is set"
	case slowest == nil:
		return reason + "there is none, as a split has not been read yet or no event has a time"
	case slowest.Watermark.IsZero():
		return reason + fmt.Sprintf("there is none, as split %s has had no event; %s", slowest.ID, explainSplit(*slowest, v))
	default:
		return reason + fmt.Sprintf("split %s holds it at %s; %s", slowest.ID, stamp(slowest.Watermark), explainSplit(*slowest, v))
	}
}

func explainSplit(split journal.Split, v journal.Survey) string {
	switch behind := lag(split, v); {
	case split.Owner == 0:
		return fmt.Sprintf("no instance of pipeline %s reads it, so start one or retire the split", split.Pipeline)
	case behind < 0:
		return "its end is unknown, perhaps because its server is down, so it cannot be idle"
	case behind > 0:
		return fmt.Sprintf("it is %d behind its end", behind)
	}
	return "it is caught up, and counts as idle from " + stamp(split.Moved.Add(split.IdleAfter)) + " if nothing comes"
}
