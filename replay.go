package hivepipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"sync"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/commit"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/json"
	"github.com/hivepipe/hivepipe/source"
)

// Replay takes the pipeline's dead letters through it again, once their cause
// has been fixed. The rows are added and the letters removed in one commit, so
// none is replayed twice. Those still at fault become dead letters again. It
// returns the counts of both, and may be called while the pipeline runs.
//
// Jobs with other sources may share the pipeline's name. Their letters, which
// come from splits that this source does not have, are left alone.
func (p *Pipeline) Replay(ctx context.Context) (commit.Counts, error) {
	j, err := p.resolve(true)
	if err != nil {
		return commit.Counts{}, err
	}
	letters := &letters{origin: j.source, admin: commit.Admin{Catalog: j.catalog, Table: j.table}, pipeline: j.name}
	j.source, j.replays, j.deadLetters, j.overwrite = letters, true, true, false
	var m monitor
	t, err := j.openBatch(ctx, &m)
	if err != nil {
		return commit.Counts{}, err
	}
	defer t.close()
	err = t.writeAlone(ctx, func() []string { return letters.files })
	return m.instance.Counts, err
}

// Rewind proposes to move the pipeline's splits to where its source would
// start a first run, such as kafka.Earliest or kafka.At. The change says what
// would be reread or skipped, and nothing happens until it is applied.
func (p *Pipeline) Rewind(ctx context.Context) (commit.Change, error) {
	j, err := p.resolve(true)
	if err != nil {
		return commit.Change{}, err
	}
	t, err := j.openBatch(ctx, new(monitor))
	if err != nil {
		return commit.Change{}, err
	}
	defer t.close()
	splits, err := t.reader.Splits(ctx)
	if err != nil {
		return commit.Change{}, err
	}
	admin := commit.Admin{Catalog: j.catalog, Table: j.table, Now: j.now}
	status, err := admin.Status(ctx)
	if err != nil {
		return commit.Change{}, err
	}
	known := map[string]bool{}
	for _, split := range status.Splits {
		known[split.ID] = known[split.ID] || split.Pipeline == j.name
	}
	to, fresh := map[string]source.Position{}, []string{}
	for _, split := range splits {
		if known[split.ID] {
			to[split.ID] = split.Position
		} else {
			fresh = append(fresh, split.ID+" is new, and the next run starts it as it would have anyway")
		}
	}
	if len(to) == 0 {
		return commit.Change{}, fmt.Errorf("positions of pipeline %s in this source and table %s: %w", j.name, j.table, catalog.ErrNotFound)
	}
	change, err := admin.Rewind(ctx, j.name, to)
	change.Effects = append(change.Effects, fresh...)
	return change, err
}

// letters is a source of the rows that a pipeline's dead letters give now.
type letters struct {
	source.Reader // of the origin, which decodes them
	origin        source.Source
	admin         commit.Admin
	pipeline      string
	rows          format.Decoder
	logger        *slog.Logger

	mu    sync.Mutex
	next  func() (commit.DeadLetter, error, bool)
	stop  func()
	own   map[string]bool // by file, whether this job wrote it
	files []string        // those read so far
}

func (l *letters) Open(ctx context.Context, opts source.Options) (_ source.Reader, err error) {
	if l.Reader, err = l.origin.Open(ctx, opts); err != nil {
		return nil, err
	}
	if l.rows, err = (json.Format{}).NewDecoder(l.Schema(), opts.Env); err != nil {
		return nil, errors.Join(err, l.Reader.Close())
	}
	l.stop, l.logger = func() {}, opts.Logger
	return l, nil
}

func (l *letters) Mode() source.Mode { return source.OneShot }

func (l *letters) Splits(context.Context) ([]source.Split, error) { return nil, nil }

func (l *letters) Assign(ctx context.Context, _ []source.Split) error {
	l.stop()
	if err := l.findOwn(ctx); err != nil {
		return err
	}
	l.next, l.stop = iter.Pull2(l.admin.DeadLetters(ctx))
	l.files = nil
	return nil
}

// findOwn finds the files with a letter from one of the origin's splits. Each
// file is the work of one job.
func (l *letters) findOwn(ctx context.Context) error {
	splits, err := l.Reader.Splits(ctx)
	if err != nil {
		return err
	}
	has := map[string]bool{}
	for _, split := range splits {
		has[split.ID] = true
	}
	l.own = map[string]bool{}
	for letter, err := range l.admin.DeadLetters(ctx) {
		if err != nil {
			return err
		}
		if !letter.Kept && letter.Pipeline == l.pipeline {
			l.own[letter.File] = l.own[letter.File] || has[letter.Split]
		}
	}
	for file, own := range l.own {
		if !own {
			l.logger.WarnContext(ctx, "dead letters from another source are not replayed", "file", file)
		}
	}
	return nil
}

func (l *letters) Read(ctx context.Context) (source.Batch, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		letter, err, ok := l.next()
		if !ok {
			return source.Batch{}, io.EOF
		} else if err != nil {
			return source.Batch{}, err
		}
		if !l.own[letter.File] {
			continue
		}
		if len(l.files) == 0 || l.files[len(l.files)-1] != letter.File {
			l.files = append(l.files, letter.File)
		}
		// The letter has been taken, so a pause must not cut its decoding short.
		return l.decode(context.WithoutCancel(ctx), letter)
	}
}

func (l *letters) decode(ctx context.Context, letter commit.DeadLetter) (b source.Batch, err error) {
	b.Split = letter.Split
	replayer, ok := l.Reader.(source.Replayer)
	switch {
	case letter.Row != nil:
		if _, err := l.rows.Decode(ctx, letter.Row); err != nil {
			return b, fmt.Errorf("%s: the row at offset %d no longer suits the source's schema: %w", letter.File, letter.Record.Offset, err)
		}
		b.Rows = l.rows.Flush()
	case !ok:
		// The source cannot decode it again, which must not hold up the others.
		cause := &format.RecordError{Field: letter.Field, Err: errors.New(letter.Cause)}
		b.Rejects = []source.Reject{{Place: letter.Split, Record: letter.Record, Cause: cause}}
	default:
		b.Rows, err = replayer.Replay(ctx, letter.Split, letter.Record)
		if cause, atFault := errors.AsType[*format.RecordError](err); atFault {
			// With no row to keep, the letter must stay one that can be replayed.
			cause := &format.RecordError{Field: cause.Field, Err: cause.Err, Kept: cause.Kept && b.Rows != nil}
			b.Rejects, err = []source.Reject{{Place: letter.Split, Record: letter.Record, Cause: cause}}, nil
		}
	}
	for i := int64(0); b.Rows != nil && i < b.Rows.NumRows(); i++ {
		b.Offsets = append(b.Offsets, letter.Record.Offset)
	}
	return b, err
}

func (l *letters) Close() error {
	l.stop()
	l.rows.Release()
	return l.Reader.Close()
}
