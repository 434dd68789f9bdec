package hivepipe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/retry"
)

// Status returns the table's status as of the last checkpoint, with this
// instance's counts. It does no I/O, and may be called at any time.
// commit.Admin gives the same from another process.
func (p *Pipeline) Status() (status commit.Status) {
	p.monitor.update(func(i *commit.Instance) {
		status = p.monitor.status
		status.Instance = *i
	})
	status.Table, status.Instance.Pipeline = cmp.Or(status.Table, p.table), cmp.Or(p.name, commit.DefaultPipeline)
	status.Splits, status.Pending = slices.Clone(status.Splits), slices.Clone(status.Pending)
	return status
}

// Handler serves the pipeline's state. A path that ends in /healthz answers
// 200 while the pipeline runs, and one that ends in /readyz only while it also
// has no trouble; otherwise they answer 503. Any other gives the status as JSON.
func (p *Pipeline) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, probe := p.Status(), path.Base(r.URL.Path)
		switch i := status.Instance; {
		case probe != "healthz" && probe != "readyz":
			w.Header().Set("Content-Type", "application/json")
			enc := json.NewEncoder(w)
			enc.SetIndent("", "  ")
			_ = enc.Encode(status) // fails only if the client has gone
		case !i.Running || probe == "readyz" && i.Trouble != "":
			http.Error(w, cmp.Or(i.Trouble, "not running"), http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	})
}

// ErrStopped is returned by Flush if the pipeline was cancelled before it could flush.
var ErrStopped = errors.New("hivepipe: the pipeline has stopped")

// Flush takes checkpoints until all that the source holds now is committed,
// and the policies that this makes due have run. It is called while Run runs
// in another goroutine, and waits for the first Run to start.
func (p *Pipeline) Flush(ctx context.Context) error {
	var exited <-chan struct{}
	p.monitor.update(func(*commit.Instance) { exited = p.monitor.exited })
	backoff := retry.Backoff{Min: time.Millisecond, Max: time.Second}
	goals := map[string]int64{}
	for {
		answer, whole := make(chan bool, 1), false
		select {
		case p.monitor.requests() <- answer:
			select {
			case whole = <-answer:
			case <-ctx.Done():
			}
		case <-exited:
			var err error
			p.monitor.update(func(*commit.Instance) { err = p.monitor.err })
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
		if status := p.Status(); whole && status.Instance.Trouble == "" && reached(status, goals) {
			return nil
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

// reached reports whether every split that the pipeline reads has come to its
// goal, which is where the split ended when that was first known.
func reached(status commit.Status, goals map[string]int64) bool {
	all := true
	for _, s := range status.Splits {
		if s.Pipeline != status.Instance.Pipeline || !s.Claimed {
			continue
		}
		goal, known := goals[s.ID]
		if !known && s.Lag >= 0 {
			goal, known = s.Offset+s.Lag, true
			goals[s.ID] = goal
		}
		all = all && known && s.Offset >= goal
	}
	return all
}
