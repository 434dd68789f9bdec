package commit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/internal/hivepath"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage"
)

// deadLetterVersion is that of the format of dead-letter files: one JSON
// object per line, each with its version.
const deadLetterVersion = 1

// DeadLetter is a record that was set aside, or that lost a field.
type DeadLetter struct {
	// Time is when that happened.
	Time  time.Time `json:"time"`
	Split string    `json:"split"`
	// Record is the message as it was received.
	Record source.Record `json:"record"`
	// Row takes the place of the record's bytes if they were read, and the row
	// failed later. It is a JSON object of the source's columns.
	Row   json.RawMessage `json:"row,omitempty"`
	Field string          `json:"field,omitempty"`
	Cause string          `json:"cause"`
	// Kept is set if the table has the row, with NULL for the field. Such a
	// letter is never replayed.
	Kept bool `json:"kept,omitempty"`

	// Pipeline and File say where a listed letter was found.
	Pipeline string `json:"-"`
	File     string `json:"-"`
}

type storedLetter struct {
	Version int `json:"version"`
	DeadLetter
}

// DeadLetterFile is a staged file of dead letters. One goroutine uses it at a time.
type DeadLetterFile struct {
	file File
	out  io.WriteCloser
	buf  *bufio.Writer
	enc  *json.Encoder
}

// StageDeadLetters starts a file for those dead letters of a pipeline whose
// Kept is as given. Committed with the rows, it holds each bad record once.
func (w *Writer) StageDeadLetters(ctx context.Context, pipeline string, kept bool) (*DeadLetterFile, error) {
	suffix := ".jsonl"
	if kept {
		suffix = ".kept.jsonl"
	}
	out, file, err := w.stage(ctx, File{deadLetters: true}, w.table.log.DeadLettersOf(pipeline), suffix)
	if err != nil {
		return nil, err
	}
	buf := bufio.NewWriterSize(out, 64<<10)
	return &DeadLetterFile{file: file, out: out, buf: buf, enc: json.NewEncoder(buf)}, nil
}

// Write adds a letter.
func (f *DeadLetterFile) Write(letter DeadLetter) error {
	f.file.Rows++
	// A broker hands on whatever time a producer gave, but JSON stops at the year 9999.
	if !letter.Record.Time.IsZero() {
		letter.Record.Time = storable(letter.Record.Time.UTC())
	}
	return f.enc.Encode(storedLetter{deadLetterVersion, letter})
}

// Close completes the file, and returns it for a [Checkpoint].
func (f *DeadLetterFile) Close() (File, error) {
	return f.file, errors.Join(f.buf.Flush(), f.out.Close())
}

// DeadLetters yields the table's dead letters, by pipeline and file.
func (a Admin) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		_, log, err := a.open(ctx)
		if err == nil {
			err = walkDeadLetters(ctx, a.Catalog.Storage(), log.Layout, func(pipeline, location string, _ storage.Info) error {
				return readDeadLetters(ctx, a.Catalog.Storage(), pipeline, location, yield)
			})
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(DeadLetter{}, err)
		}
	}
}

var errStopped = errors.New("stopped")

func walkDeadLetters(ctx context.Context, fsys storage.FS, l journal.Layout, visit func(pipeline, location string, info storage.Info) error) error {
	dirs, err := fsys.List(ctx, l.DeadLetters())
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		_, escaped, _ := strings.Cut(dir.Name, "=")
		pipeline := hivepath.Unescape(escaped)
		infos, err := journal.Visible(ctx, fsys, l.DeadLettersOf(pipeline))
		if err != nil {
			return err
		}
		for _, info := range infos {
			if err := visit(pipeline, storage.Join(l.DeadLettersOf(pipeline), info.Name), info); err != nil {
				return err
			}
		}
	}
	return nil
}

func readDeadLetters(ctx context.Context, fsys storage.FS, pipeline, location string, yield func(DeadLetter, error) bool) error {
	f, err := fsys.Open(ctx, location)
	if err != nil {
		return err
	}
	defer f.Close()
	dec := json.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(f, 0, f.Size()), 256<<10))
	for line := 1; ; line++ {
		var stored storedLetter
		if err := dec.Decode(&stored); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s line %d: %w", location, line, err)
		}
		if stored.Version != deadLetterVersion {
			return fmt.Errorf("%s has format version %d, and this hivepipe reads %d", location, stored.Version, deadLetterVersion)
		}
		if stored.Pipeline, stored.File = pipeline, location; !yield(stored.DeadLetter, nil) {
			return errStopped
		}
	}
}

// expireDeadLetters removes the old files of w's pipeline. A failure stops nothing.
func (w *Writer) expireDeadLetters(ctx context.Context) {
	t := w.table
	dir := t.log.DeadLettersOf(cmp.Or(w.pipeline, DefaultPipeline))
	infos, err := journal.Visible(ctx, t.fs, dir)
	for _, info := range infos {
		if err == nil && t.opts.Now().Sub(info.ModTime) > t.opts.DeadLetterRetention {
			t.opts.Logger.InfoContext(ctx, "dead letters expire", "table", t.def.FullName(), "file", info.Name)
			err = t.fs.RemoveAll(ctx, storage.Join(dir, info.Name))
		}
	}
	if err != nil {
		t.opts.Logger.WarnContext(ctx, "could not expire dead letters", "table", t.def.FullName(), "error", err)
	}
}
