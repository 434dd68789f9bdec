package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/sink/budget"
	"github.com/hivepipe/hivepipe/source"
)

// output is where a flow's rows go, and what a checkpoint means there: a commit
// for a stream, a step towards the one commit of a batch, a position in memory
// for a read.
type output interface {
	// source returns the flow whose rows it takes.
	source() *flow
	// traits says how the loop treats it.
	traits() traits
	// begin starts an attempt. Files that it opens live as long as work does.
	begin(ctx, work context.Context) (assignment, error)
	write(arrow.RecordBatch) error
	reject(commit.DeadLetter) error
	// full reports whether the checkpoint should come early.
	full() bool
	// flush starts to complete the files of all that was written. The next rows
	// may be written before wait returns them. An output with no files returns nil.
	flush() (wait func() ([]commit.File, error))
	// commit may run while the next rows are written. It reports whether the
	// attempt should end at the next checkpoint, as when there are new splits.
	commit(ctx context.Context, c *Checkpoint) (restart bool, err error)
	// end ends the attempt. Progress is what it made after its last checkpoint.
	end(ctx context.Context, progress map[string]source.Progress)
	// close ends the job, for a cause that may be nil.
	close(ctx context.Context, cause error)
}

// assignment is what an attempt reads.
type assignment struct {
	splits []source.Split
	// revoked is closed when the splits must be assigned again. It may be nil.
	revoked <-chan struct{}
	// fresh is set if the job has committed nothing yet.
	fresh bool
	// begunElsewhere, if it is not nil, reports whether another instance has committed since.
	begunElsewhere func(context.Context) (bool, error)
	// reads, if it is not nil, records the files that are read from tables.
	reads *commit.Reads
}

// traits are the ways in which outputs differ for the loop.
type traits struct {
	// periodic outputs take checkpoints by the clock, and not only when full.
	periodic bool
	// resumes is set if the next run goes on from the last checkpoint, so that
	// one is worth taking when the job is stopped.
	resumes bool
	// inline outputs are written on the goroutine that runs the loop.
	inline bool
	// attempts bounds the tries in a row. Zero means no limit.
	attempts int
}

// Core is a job that is open. See the package's comment for how to drive it.
type Core struct {
	*job
	// work outlives the calls that start something, such as an open file.
	work  context.Context
	abort context.CancelFunc

	open    func(context.Context) (output, error)
	out     output // nil while it has to be opened again
	mode    source.Mode
	traits  traits
	attempt *attempt // nil between two

	standby *standby
	letters letterWindow
	done    bool
	// rereading counts the records that were dropped because the table was altered.
	rereading int64
	// final is an error after which trying again could double rows.
	final error
	// can is what the source last declared, and unsure is set while the outcome
	// of a commit is not known.
	can    source.Capabilities
	unsure bool
}

// Open opens a job's table, source and steps, and reads nothing yet.
func Open(ctx context.Context, config Config) (*Core, error) {
	j, err := config.resolve(true)
	if err != nil {
		return nil, err
	}
	return j.newTableCore(ctx).opened(ctx)
}

func (c *Core) opened(ctx context.Context) (*Core, error) {
	if err := c.reopen(ctx); err != nil {
		c.abort()
		return nil, err
	}
	return c, nil
}

func (j *job) newCore(ctx context.Context, open func(context.Context) (output, error)) *Core {
	c := &Core{job: j, open: open}
	c.work, c.abort = context.WithCancel(context.WithoutCancel(ctx))
	return c
}

// newTableCore returns a core that writes a stream, or a batch if the source cannot be resumed.
func (j *job) newTableCore(ctx context.Context) *Core {
	var c *Core
	c = j.newCore(ctx, j.reopening(func(t *target) (output, error) {
		if t.reader.Mode() == source.OneShot || j.Overwrite {
			return newBatch(t, nil)
		}
		return &stream{staging: staging{target: t}, resume: c.standby != nil}, nil
	}, source.Options{Consumer: j.Name, Patience: j.Interval}))
	return c
}

func (c *Core) reopen(ctx context.Context) error {
	if c.out != nil {
		return nil
	}
	if err := c.standby.check(ctx); err != nil {
		return err
	}
	out, err := c.open(ctx)
	if err != nil {
		return err
	}
	c.out, c.standby = out, nil
	c.mode, c.can, c.traits = out.source().reader.Mode(), out.source().can, out.traits()
	return nil
}

// Done reports whether the source has ended, and all its rows are committed.
func (c *Core) Done() bool { return c.done }

// Status returns the table's status as of the last checkpoint, with this instance's counts.
func (c *Core) Status() commit.Status { return c.Monitor.Status() }

// Start begins an attempt, unless one is under way: it joins the source's
// group, claims its share of the splits, and seeks to their committed
// positions. If the last attempt failed in Process, it returns that error first.
func (c *Core) Start(ctx context.Context) error {
	switch {
	case c.final != nil:
		return fmt.Errorf("the job has stopped, and must not simply be run again: %s", c.final.Error())
	case c.attempt != nil:
		return c.settle(ctx, c.attempt.failure())
	case c.done:
		return nil
	}
	if err := c.reopen(ctx); err != nil {
		return err
	}
	c.attempt = c.newAttempt()
	assigned, err := c.out.begin(ctx, c.attempt.work)
	if err != nil {
		return c.settle(ctx, err)
	}
	c.attempt.assignment = assigned
	if assigned.reads != nil {
		ctx = assigned.reads.Track(ctx)
	}
	return c.settle(ctx, c.attempt.reader.Assign(ctx, assigned.splits))
}

// Process takes one batch from the source through the steps into the output.
// It reports false when it is time for a checkpoint: ctx ended before a batch
// came, the source has ended, or much has gathered. Any number of goroutines
// may call it at once.
func (c *Core) Process(ctx context.Context) (more bool, err error) {
	a := c.attempt
	if a == nil {
		return false, errNotStarted
	}
	if err := a.failure(); err != nil || ctx.Err() != nil || isClosed(a.revoked) {
		return false, err
	}
	// A panic, or a Goexit, must not leave a batch half written and the attempt alive.
	err = errInterrupted
	defer func() { a.fail(err) }()
	if a.reads != nil {
		ctx = a.reads.Track(ctx) // a reader may begin its work only now
	}
	ctx, endTurn := c.Sink.Budget.Workers.Offer(ctx)
	defer endTurn()
	asked := time.Now()
	b, readErr := a.reader.Read(ctx)
	switch {
	case readErr == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection
		a.ended.Store(true)
		return false, nil
	case readErr != nil && errors.Is(readErr, ctx.Err()):
		return false, nil
	case readErr != nil:
		return false, readErr
	}
	budget.Work(ctx) // unless the source has
	endBatch := a.load.begin(time.Since(asked))
	defer endBatch()
	err = a.admit(b)
	a.passed.note(b)
	return err == nil && !c.out.full() && !b.Urgent && !a.caughtUp(), err
}

var (
	errNotStarted  = errors.New("engine: no attempt is under way: call Start first")
	errInterrupted = errors.New("a function of the pipeline did not return")
)

// Checkpoint commits all that has been processed, and then completes the
// partitions that are due.
func (c *Core) Checkpoint(ctx context.Context) error {
	if c.attempt == nil {
		return errNotStarted
	}
	sealed, err := c.seal(false)
	if err == nil {
		err = c.commit(ctx, sealed)
	}
	return c.conclude(ctx, sealed, err)
}

// Checkpoint is all that was processed between two of them.
type Checkpoint struct {
	// Sequence is its entry in the table's journal.
	Sequence int64
	commit.Counts
	// Took is the time from when reading paused until the files were visible.
	Took time.Duration

	began time.Time
	files []commit.File
	// awaitFiles is nil once the files are complete.
	awaitFiles func() ([]commit.File, error)
	progress   map[string]source.Progress
	letters    letterTally
	fit        fitTally
	records    int64
	needed     catalog.Schema
	// ended is set if the source has ended, and last if the attempt does.
	ended, last bool
	// routine is set if it came by the clock, so that nobody is waiting to see its rows.
	routine bool
	// partial is set if the group has yet to deal out the splits of an instance that left, so that a Flush must wait.
	partial bool
}

// empty reports whether it is the one with which an attempt begins.
func (c *Checkpoint) empty() bool { return c.began.IsZero() }

// seal parts a checkpoint's rows from the next one's. No Process may be under way, but
// the next may begin as soon as it returns.
func (c *Core) seal(last bool) (*Checkpoint, error) {
	a, began := c.attempt, time.Now()
	if err := a.failure(); err != nil {
		return nil, err
	}
	sealed, err := a.take()
	if err != nil {
		return nil, err
	}
	sealed.began, sealed.awaitFiles, sealed.ended = began, c.out.flush(), a.ended.Load()
	sealed.last = last || sealed.ended || a.restart || isClosed(a.revoked)
	return sealed, nil
}

// collectFiles waits until the checkpoint's files are complete, and counts them.
func (c *Checkpoint) collectFiles() (err error) {
	if c.awaitFiles == nil {
		return nil
	}
	c.files, err = c.awaitFiles()
	c.awaitFiles = nil
	for _, f := range c.files {
		if !f.HoldsDeadLetters() {
			c.Add(commit.Counts{Rows: f.Rows, Files: 1, Bytes: f.Size})
		}
	}
	return err
}

// commit commits a sealed checkpoint. Process may be under way.
func (c *Core) commit(ctx context.Context, sealed *Checkpoint) error {
	if err := sealed.collectFiles(); err != nil {
		return err
	}
	if err := c.attempt.checkFit(ctx, sealed); err != nil {
		return err
	}
	window := c.letters.with(sealed.letters)
	if limit := c.MaxDeadLetterShare; limit > 0 && window.exceeds(limit) {
		return fmt.Errorf("%s; that is over the limit of %g%%, so the last of them were not committed", window, 100*limit)
	}
	wasUnsure := c.unsure
	c.unsure = true // even if a hook panics
	restart, err := c.out.commit(ctx, sealed)
	c.unsure = err != nil && wasUnsure || errors.Is(err, commit.ErrUnknown)
	if err != nil {
		return err
	}
	c.letters, c.attempt.restart = window, restart
	c.Monitor.flooded(window)
	c.attempt.noteCommitted(sealed)
	c.attempt.reportDrift(ctx, sealed.fit)
	return nil
}

// conclude ends the attempt if its checkpoint failed, or was the last.
func (c *Core) conclude(ctx context.Context, sealed *Checkpoint, err error) error {
	if err == nil && sealed.last {
		c.endAttempt(ctx)
		c.done = sealed.ended
	}
	return c.settle(ctx, err)
}

// settle ends the attempt after an error, and readies the core for the next. It
// returns the error as a transient one if the next may get past it.
func (c *Core) settle(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if c.attempt != nil && c.traits.periodic && errors.Is(err, commit.ErrTableChanged) {
		c.rereading = c.attempt.uncommitted
	}
	c.endAttempt(ctx)
	if final, ok := errors.AsType[*finalError](err); ok {
		c.final = final.error
		return c.final
	}
	s, streams := c.out.(*stream)
	if streams && errors.Is(err, commit.ErrFenced) {
		err = s.fenced(ctx, err)
	}
	switch {
	case errors.Is(err, commit.ErrSuperseded) && c.mode == source.Bounded:
		return errors.New(err.Error()) // a run that is to end does not stand by
	case errors.Is(err, commit.ErrSuperseded):
		// Closing the source leaves its group, whose splits the other revision needs.
		c.standby = &standby{watch: s.table.Standby(s.claim), reason: err}
		c.closeOutput(ctx, nil)
	case errors.Is(err, commit.ErrTableChanged):
		c.closeOutput(ctx, err)
		return retry.Mark(err)
	}
	return err
}

// finalError is one that the loop must not try to get past, transient or not.
type finalError struct{ error }

// releaseTimeout bounds the tidying that goes on after a context has ended.
const releaseTimeout = 10 * time.Second

func (c *Core) endAttempt(ctx context.Context) {
	a := c.attempt
	if a == nil {
		return
	}
	c.attempt = nil
	a.abandon()
	for _, b := range a.held {
		b.Release()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	c.out.end(ctx, a.tracker.Take())
}

func (c *Core) closeOutput(ctx context.Context, cause error) {
	c.endAttempt(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if c.out == nil {
		c.failedToStart(ctx, c.unfit, cause)
		return
	}
	c.out.close(ctx, cause)
	c.out = nil
}

// Close drops what has not been committed, gives up the claim, and closes the
// source and the steps, even if ctx is done. It is safe to call twice.
func (c *Core) Close(ctx context.Context) { c.closeFor(ctx, nil) }

// closeFor is Close with the error, if any, that stopped the job.
func (c *Core) closeFor(ctx context.Context, cause error) {
	c.closeOutput(ctx, cause)
	c.abort()
	if c.unsure {
		cause = errors.Join(cause, commit.ErrUnknown)
	}
	tell(c.can.Stop, cause)
}

// standby is an instance that a later revision of its job has superseded.
type standby struct {
	watch  *commit.Standby
	reason error
}

// check returns nil if the instance may read: it is not standing by, or the other has gone.
func (s *standby) check(ctx context.Context) error {
	if s == nil {
		return nil
	}
	if vacant, err := s.watch.Vacant(ctx); err != nil || vacant {
		return err
	}
	return s.reason
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
