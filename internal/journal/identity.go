package journal

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/storage"
)

// Property is the table property that holds the journal's id, by which a
// journal that is gone is told from one that never was.
const Property = "hivepipe.journal.id"

// Attach ties the log to its table and returns the head. On a first start it
// creates the journal, asking inherited for [State.Inherited].
func (l *Log) Attach(ctx context.Context, cat catalog.Catalog, table catalog.Table, inherited func() (bool, error)) (*State, error) {
	// The witness is read first, so that the head cannot rightly be older.
	witnessID, witnessSeq, err := l.witness(ctx)
	if err != nil {
		return nil, err
	}
	want := table.Properties[Property]
	head, err := l.Peek(ctx)
	if errors.Is(err, ErrNone) {
		if want != "" || witnessID != "" {
			return nil, l.damaged("it is gone, though %s has been written through one; "+
				"restore it, or start afresh with Admin.ResetJournal", table.FullName())
		}
		head, err = l.create(ctx, inherited)
	}
	switch {
	case err != nil:
		return nil, err
	case want != "" && want != head.ID:
		return nil, l.damaged("it is journal %s, but %s belongs to %s", head.ID, table.FullName(), want)
	case witnessID == head.ID && witnessSeq > head.Seq:
		return nil, l.damaged("it ends at entry %d, but the table holds files of entry %d: "+
			"it is an older copy, and going on from it would repeat rows", head.Seq, witnessSeq)
	case want == "":
		if err := setProperty(ctx, cat, table, head.ID); err != nil {
			return nil, err
		}
	}
	return l.Head(ctx)
}

// create appends the first entry, unless another writer is first.
func (l *Log) create(ctx context.Context, inherited func() (bool, error)) (*State, error) {
	first := &State{Seq: 1, Time: l.now().UTC()}
	var err error
	if first.Inherited, err = inherited(); err != nil {
		return nil, err
	}
	var id [8]byte
	_, _ = rand.Read(id[:]) // never fails
	first.ID = hex.EncodeToString(id[:])
	l.mu.Lock()
	_, err = l.append(ctx, first)
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return l.Peek(ctx)
}

// Destroy removes the journal, so that the next writer starts a new one. Data
// files and dead letters stay.
func (l *Log) Destroy(ctx context.Context, cat catalog.Catalog, table catalog.Table) error {
	for _, location := range []string{l.Journal(), l.Staging(), l.Witness()} {
		if err := l.fs.RemoveAll(ctx, location); err != nil {
			return err
		}
	}
	return setProperty(ctx, cat, table, "")
}

func setProperty(ctx context.Context, cat catalog.Catalog, table catalog.Table, id string) error {
	return cat.AlterTable(ctx, table.FullName(), func(t *catalog.Table) error {
		if t.Properties == nil {
			t.Properties = map[string]string{}
		}
		if t.Properties[Property] = id; id == "" {
			delete(t.Properties, Property)
		}
		return nil
	})
}

const witnessFormat = "hivepipe 1 journal %s entry %d\n"

// attest records that the table is about to gain the files of s. A slow
// writer may set the witness back, which only makes it say less.
func (l *Log) attest(ctx context.Context, s *State) error {
	if id, seq, err := l.witness(ctx); err != nil || id == s.ID && seq >= s.Seq {
		return err
	}
	return l.fs.WriteFile(ctx, l.Witness(), fmt.Appendf(nil, witnessFormat, s.ID, s.Seq))
}

// witness returns no id if the file is absent, or was caught being written.
func (l *Log) witness(ctx context.Context) (id string, seq int64, err error) {
	data, err := storage.ReadFile(ctx, l.fs, l.Witness())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", 0, err
	}
	if _, err := fmt.Sscanf(string(data), witnessFormat, &id, &seq); err != nil {
		return "", 0, nil
	}
	return id, seq, nil
}
