package hivepipe

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/compaction"
)

// monitor is told of a pipeline's events. It keeps the status, and passes them
// on to the log and the hooks.
type monitor struct {
	mu       sync.Mutex
	status   commit.Status
	instance commit.Instance
	asks     chan chan<- bool // for checkpoints; the answer says whether all went well
	exited   chan struct{}
	err      error // what Flush returns, once exited is closed
}

func (m *monitor) update(change func(*commit.Instance)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.asks == nil {
		m.asks, m.exited = make(chan chan<- bool), make(chan struct{})
	}
	change(&m.instance)
}

func (m *monitor) requests() (asks chan chan<- bool) {
	m.update(func(*commit.Instance) { asks = m.asks })
	return asks
}

func (m *monitor) start(pipeline string) (err error) {
	m.update(func(i *commit.Instance) {
		if i.Running {
			err = errors.New("hivepipe: the pipeline is already running")
			return
		}
		if i.Pipeline, i.Running, i.Trouble = pipeline, true, ""; isClosed(m.exited) {
			m.exited = make(chan struct{})
		}
	})
	return err
}

// stop notes the end of a run, and whether that was the end of its source.
func (m *monitor) stop(err error, finished bool) {
	m.update(func(i *commit.Instance) {
		if i.Running, i.Trouble, m.err = false, "", err; err != nil {
			i.Trouble = err.Error()
		} else if !finished {
			m.err = ErrStopped
		}
		close(m.exited)
	})
}

func (m *monitor) retrying(ctx context.Context, j *job, err error) {
	m.update(func(i *commit.Instance) { i.Trouble = err.Error(); i.Retries++ })
	j.logger.WarnContext(ctx, "will try again", "table", j.table, "error", err)
	tell(j.hooks.Retry, err)
}

func (m *monitor) committed(ctx context.Context, j *job, receipt commit.Receipt, files []commit.File, counts commit.Counts, took time.Duration) {
	for _, f := range files {
		if !f.HoldsDeadLetters() {
			counts.Add(commit.Counts{Rows: f.Rows, Files: 1, Bytes: f.Size})
		}
	}
	for _, f := range receipt.Late {
		counts.Late += f.Rows
		tell(j.hooks.LateRows, f)
	}
	m.update(func(i *commit.Instance) {
		if i.LastCheckpoint = j.now(); receipt.Sequence > 0 {
			i.Add(counts)
			i.Checkpoints++
		}
	})
	if receipt.Sequence == 0 {
		return
	}
	j.logger.InfoContext(ctx, "checkpoint", "table", j.table, "sequence", receipt.Sequence, "rows", counts.Rows, "files", counts.Files,
		"late", counts.Late, "skipped", counts.Skipped, "took", took)
	if counts.DeadLetters+counts.Lost+counts.Ahead > 0 {
		j.logger.WarnContext(ctx, "some records were not as they should be", "table", j.table,
			"deadLetters", counts.DeadLetters, "lostOffsets", counts.Lost, "aheadOfClock", counts.Ahead)
	}
	tell(j.hooks.Checkpoint, Checkpoint{Sequence: receipt.Sequence, Counts: counts, Took: took})
}

func (m *monitor) completed(ctx context.Context, j *job, report commit.Report, err error) {
	m.update(func(i *commit.Instance) {
		if i.Partitions += int64(len(report.Completed)); err == nil {
			i.Trouble = ""
		}
		if report.Status.Sequence > 0 {
			m.status = report.Status
		}
	})
	for _, p := range report.Completed {
		j.logger.InfoContext(ctx, "partition committed", "location", p.Location)
		tell(j.hooks.PartitionCommitted, p)
	}
}

func (m *monitor) compacted(j *job, r compaction.Result) {
	if r.Skipped != "" {
		j.logger.Warn("small files were left unmerged", "table", j.table, "partition", r.Partition, "reason", r.Skipped)
	}
	if r.Inputs > 0 {
		m.update(func(i *commit.Instance) { i.Compactions++ })
		j.logger.Info("compacted", "table", j.table, "partition", r.Partition, "inputs", r.Inputs, "outputs", r.Outputs)
		tell(j.hooks.Compaction, r)
	}
}
