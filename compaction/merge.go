package compaction

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/storage"
)

// merge makes the merged files of one partition, under one claim.
type merge struct {
	c *Compactor
	*subject
	claim   int64
	journal string
	renewed time.Time
	format  format.FileFormat

	staged  int64
	inputs  []storage.Info
	outputs []journal.Move // to the partition's home, each after its manifest
	copies  []journal.Move // to the side directory
	result  Result
}

func (m *merge) env() format.Env {
	return format.Env{Zone: m.c.opts.Zone, Allocator: m.c.opts.Allocator}
}

func (m *merge) run(ctx context.Context, groups [][]storage.Info) (err error) {
	if m.format, err = m.c.opts.Formats(m.partition.Format, m.table.With(m.partition.Properties).Properties); err != nil {
		return err
	}
	var rewrites []input
	for _, group := range groups {
		copies, rest, err := m.choose(ctx, group)
		if err != nil {
			return err
		}
		for _, inputs := range copies {
			if err := m.concat(ctx, inputs); err != nil {
				return err
			}
		}
		rewrites = append(rewrites, rest...)
	}
	// Rewritten rows mostly shrink, so these outputs are filled by their own size.
	for len(rewrites) > 1 && err == nil {
		rewrites, err = m.rewrite(ctx, rewrites)
	}
	if err != nil || !m.registered || len(m.inputs) == 0 {
		return err
	}
	for _, f := range slices.Concat(m.kept(), m.markers) {
		if err := m.copyAside(ctx, m.home(f.Name), f.Name); err != nil {
			return err
		}
	}
	return nil
}

// kept returns the partition's files that are not merged.
func (m *merge) kept() []storage.Info {
	merged := map[string]bool{}
	for _, f := range m.inputs {
		merged[f.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(m.files), func(f storage.Info) bool { return merged[f.Name] })
}

// renew tells other compactors now and then that this one is still at work.
func (m *merge) renew(ctx context.Context) error {
	now := m.c.opts.Now()
	if now.Sub(m.renewed) <= journal.MergeLease/4 {
		return nil
	}
	m.renewed = now
	_, err := m.c.log.Update(ctx, func(s *journal.State) error { return s.Renew(m.claim) })
	return err
}

// onWrite is a writer that only calls a function.
type onWrite func() error

func (f onWrite) Write(b []byte) (int, error) { return len(b), f() }

// home and side return where a file of the partition lies in each.
func (m *merge) home(name string) string { return storage.Join(m.partition.Location, name) }
func (m *merge) side(name string) string { return storage.Join(m.c.log.Side(m.claim), name) }

// nextMove returns the move of one more staged file.
func (m *merge) nextMove(dest string) journal.Move {
	m.staged++
	return journal.Move{From: m.c.log.Staged(m.claim, m.staged-1), To: dest, Claim: m.claim, Partition: journal.Unrelated}
}

// read calls use with a file, open.
func (m *merge) read(ctx context.Context, location string, use func(storage.File) error) error {
	if err := m.renew(ctx); err != nil {
		return err
	}
	f, err := m.c.fs.Open(ctx, location)
	if err != nil {
		return err
	}
	defer f.Close()
	return use(f)
}

// stage writes the same bytes to a staged file for each destination.
func (m *merge) stage(ctx context.Context, write func(io.Writer) error, dests ...string) (moves []journal.Move, err error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	outs := []io.Writer{onWrite(func() error { return m.renew(ctx) })}
	for _, dest := range dests {
		move := m.nextMove(dest)
		out, stageErr := m.c.fs.Stage(ctx, move.From, move.To)
		if stageErr != nil {
			return nil, stageErr
		}
		defer func() {
			if err != nil {
				abandon()
				_ = out.Close()
			} else {
				err = out.Close()
			}
		}()
		outs, moves = append(outs, out), append(moves, move)
	}
	return moves, write(io.MultiWriter(outs...))
}

// copyAside stages a file for the side directory, as a link if it can.
func (m *merge) copyAside(ctx context.Context, source, name string) error {
	link := m.nextMove(m.side(name))
	if err := storage.Link(ctx, m.c.fs, source, link.From); !errors.Is(err, errors.ErrUnsupported) {
		m.copies = append(m.copies, link)
		return cmp.Or(err, m.renew(ctx))
	}
	return m.read(ctx, source, func(f storage.File) error {
		moves, err := m.stage(ctx, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, io.NewSectionReader(f, 0, f.Size()), make([]byte, min(f.Size()+1, 1<<20)))
			return err
		}, link.To)
		m.copies = append(m.copies, moves...)
		return err
	})
}

// output stages one merged file with write, which returns the inputs that it
// took, and then checks it and stages its manifest.
func (m *merge) output(ctx context.Context, extension string, write func(io.Writer) ([]input, error)) error {
	name := journal.Name{Journal: m.journal, Claim: m.claim, Number: m.staged, Merged: true}
	base, links := name.String()+extension, storage.Links(m.c.fs, m.partition.Location)
	dests := []string{m.home(base)}
	if m.registered && !links {
		dests = append(dests, m.side(base))
	}
	var inputs []input
	moves, err := m.stage(ctx, func(w io.Writer) (err error) { inputs, err = write(w); return err }, dests...)
	if err != nil {
		return err
	}
	var parts []journal.Part
	var rows int64
	for _, in := range inputs {
		own, err := m.c.log.Parts(ctx, in.Name)
		if err != nil {
			return err
		}
		if own == nil {
			own = []journal.Part{{Name: in.Name, ModTime: in.ModTime.UTC(), Rows: in.layout.Rows}}
		}
		parts, rows = append(parts, own...), rows+in.layout.Rows
		m.inputs, m.result.Inputs, m.result.Bytes = append(m.inputs, in.Info), m.result.Inputs+1, m.result.Bytes+in.Size
	}
	for _, move := range moves {
		if err := m.verify(ctx, move, rows); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	manifest, err := m.stage(ctx, func(w io.Writer) error { return journal.WriteManifest(w, parts) }, m.c.log.Manifest(name))
	if err != nil {
		return err
	}
	manifest[0].For = m.partition.Location
	m.outputs, m.copies = append(append(m.outputs, manifest...), moves[0]), append(m.copies, moves[1:]...)
	m.result.Outputs, m.result.Rows = m.result.Outputs+1, m.result.Rows+rows
	if m.registered && links {
		return m.copyAside(ctx, moves[0].From, base)
	}
	return nil
}
