package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/storage"
)

// Place is where and how the files of a partition are written.
type Place struct {
	Values   []string
	Location string
	Format   catalog.Format
	// Properties are the table's, overridden by the partition's.
	Properties map[string]string

	guessed bool // the catalog was down, so this is the default
}

// File is a staged file. It comes from [Writer.Stage], and once it has been
// written and closed it goes into a [Checkpoint].
type File struct {
	// Partition holds the values of the file's partition.
	Partition []string
	// Location is where the file will be published.
	Location string
	// Rows and Size are for whoever writes the file to fill in.
	Rows, Size int64

	number      int64
	guessed     bool
	deadLetters bool
}

// HoldsDeadLetters reports whether the file holds dead letters, and not rows.
func (f File) HoldsDeadLetters() bool { return f.deadLetters }

// Locate returns the place of each partition, which for a registered one is
// wherever the catalog says. While the catalog is down it gives the default
// place, and [Writer.Complete] later moves any file that belongs elsewhere.
func (w *Writer) Locate(ctx context.Context, partitions [][]string) ([]Place, error) {
	t := w.table
	var registered map[string]catalog.Partition
	var err error
	guess := t.down.Load() && !w.batch()
	if !guess {
		registered, err = t.lookUp(ctx, partitions)
		if guess = errors.Is(err, catalog.ErrUnavailable) && !w.batch(); err != nil && !guess {
			return nil, err
		}
	}
	places := make([]Place, len(partitions))
	for i, values := range partitions {
		place := Place{
			Values: values, Location: t.defaultLocation(values), Format: t.def.Format, Properties: t.def.Properties,
			guessed: guess && len(values) > 0,
		}
		if p, ok := registered[partition.Path(t.def.PartitionKeys.Names(), values)]; ok {
			if place.Location, err = t.home(p); err != nil {
				return nil, err
			}
			place.Format, place.Properties = p.Format, t.def.With(p.Properties).Properties
		}
		places[i] = place
	}
	return places, nil
}

// lookUp returns those of the partitions that are registered, by path.
func (t *Table) lookUp(ctx context.Context, partitions [][]string) (map[string]catalog.Partition, error) {
	found := map[string]catalog.Partition{}
	if len(t.def.PartitionKeys) == 0 || len(partitions) == 0 {
		return found, nil
	}
	for p, err := range t.cat.Partitions(ctx, t.def.FullName(), catalog.Filter{Values: partitions}) {
		if err != nil {
			return nil, t.observe(ctx, err)
		}
		found[partition.Path(t.def.PartitionKeys.Names(), p.Values)] = p
	}
	return found, nil
}

// home returns where a registered partition's files go, if they can get there.
func (t *Table) home(p catalog.Partition) (string, error) {
	home, _ := journal.Home(p)
	if !storage.SameSystem(home, t.def.Location) {
		return "", fmt.Errorf("partition %s of %s lies at %s, on another file system than the table: %w",
			partition.Path(t.def.PartitionKeys.Names(), p.Values), t.def.FullName(), home, errors.ErrUnsupported)
	}
	return home, nil
}

// Stage starts a file for a place. Nobody sees it until it is committed.
// Cancelling ctx abandons it.
func (w *Writer) Stage(ctx context.Context, place Place, extension string) (io.WriteCloser, File, error) {
	if place.guessed {
		if err := w.checkGuess(ctx, place, extension); err != nil {
			return nil, File{}, err
		}
	}
	return w.stage(ctx, File{Partition: place.Values, guessed: place.guessed}, place.Location, extension)
}

// checkGuess refuses to add a file to a partition that may have another format.
func (w *Writer) checkGuess(ctx context.Context, place Place, extension string) error {
	infos, err := journal.Visible(ctx, w.table.fs, place.Location)
	if err != nil || len(infos) == 0 || slices.ContainsFunc(infos, func(info storage.Info) bool {
		_, ours := journal.ParseName(info.Name)
		return ours && path.Ext(info.Name) == path.Ext(extension)
	}) {
		return err
	}
	return fmt.Errorf("cannot tell the format of %s: %w", place.Location, catalog.ErrUnavailable)
}

func (w *Writer) stage(ctx context.Context, f File, dir, extension string) (io.WriteCloser, File, error) {
	t := w.table
	if w.batch() && w.due(&w.renewed, time.Hour) {
		if _, err := t.log.Update(ctx, func(s *journal.State) error { return s.Renew(w.claim) }); err != nil {
			return nil, File{}, err
		}
	}
	w.mu.Lock()
	f.number = w.files
	w.files++
	w.mu.Unlock()
	f.Location = storage.Join(dir, journal.Name{Journal: t.id, Claim: w.claim, Number: f.number}.String()+extension)
	out, err := t.fs.Stage(ctx, t.log.Staged(w.claim, f.number), f.Location)
	return out, f, err
}
