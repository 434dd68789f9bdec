package commit

import (
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/partition"
	"github.com/hivepipe/hivepipe/source"
)

// plan decides what the policies of a partition that gains files will wait for.
func (w *Writer) plan(values []string, location string, now time.Time) journal.Pending {
	if w.replays != nil {
		return w.replays.plan(values, location, now)
	}
	o, keys := &w.table.opts, w.table.def.PartitionKeys.Names()
	p := journal.Pending{Pipeline: w.pipeline, Partition: partition.Path(keys, values), Location: location, Wait: journal.Never}
	if len(keys) == 0 {
		return p
	}
	span, timeless := o.Extractor.Span(keys, values)
	if timeless == nil {
		p.Ends = storable(partition.Reached(span.End, o.Zone))
	}
	switch kind, delay := o.Trigger.kind, o.Trigger.delay; {
	case w.batch(), kind == processTime && delay == 0:
		p.Wait = journal.ForNothing
	case kind == processTime:
		p.Wait, p.At = journal.ForClock, now.Add(delay).UTC()
	case w.eventTime.Column == "" || timeless != nil:
		// No watermark will ever pass it.
		if p.Register = w.table.registers(); w.mode == source.Bounded {
			p.Wait = journal.ForEnd
		}
	case kind == partitionStart:
		// The delay is on the wall clock, so that "1 d" covers a day of 25 hours.
		due := partition.Reached(catalog.DateTimeOf(span.Start.UTC().Add(delay)), o.Zone)
		p.Wait, p.At = journal.ForWatermark, storable(due.Add(time.Nanosecond))
	default:
		p.Wait, p.At = journal.ForWatermark, storable(p.Ends.Add(delay))
		p.Register = kind == automatic && w.table.registers()
	}
	return p
}

// storable returns t, or the nearest time that JSON can hold.
func storable(t time.Time) time.Time {
	first, last := time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	switch {
	case t.Before(first):
		return first
	case t.After(last):
		return last
	}
	return t
}

// replan brings the pipeline's pending partitions in line with this run's options.
func (w *Writer) replan(s *journal.State) {
	for i, old := range s.Pending {
		if _, values, err := partition.ParsePath(old.Partition); err == nil && old.Pipeline == w.pipeline {
			p := w.plan(values, old.Location, old.Since)
			p.Seq, p.Since, p.Guessed, p.Synced = old.Seq, old.Since, old.Guessed, old.Synced && p.Register == old.Register && p.Wait == old.Wait
			s.Pending[i] = p
		}
	}
}

// yield leaves a partition's marker to a stream that is still filling it.
// That may be the stream which a replay has planned for, with no file there yet.
func (t *Table) yield(s *journal.State, pending []journal.Pending) []journal.Pending {
	pending = slices.Clone(pending)
	var open []journal.Pending
	for i, p := range pending {
		if p.Pipeline == "" {
			continue
		}
		streams := slices.ContainsFunc(s.Splits, func(split journal.Split) bool { return split.Pipeline == p.Pipeline })
		if streams && p.Wait == journal.ForWatermark && !p.Due(s.Time, s.Watermark) {
			open = append(open, p)
		}
		pending[i].Pipeline, pending[i].At, pending[i].Register = "", time.Time{}, false
		if len(t.def.PartitionKeys) > 0 {
			pending[i].Wait = journal.ForNothing
		}
	}
	s.Await(open)
	filling := map[string]bool{}
	for _, p := range s.Pending {
		filling[p.Partition] = filling[p.Partition] || p.Wait == journal.ForWatermark
	}
	for i, p := range pending {
		if filling[p.Partition] {
			pending[i].Wait, pending[i].Register = journal.Never, t.registers()
		}
	}
	return pending
}

// late reports whether the table's watermark had passed a partition before it
// gained these files.
func late(p journal.Pending, watermark time.Time) bool {
	return !p.Ends.IsZero() && !watermark.Before(p.Ends) && (p.Wait != journal.ForWatermark || !watermark.Before(p.At))
}

// maxEmpty bounds the empty partitions that one step of the clock commits.
const maxEmpty = 10_000

// empty returns the partitions of the scheme that end after from and by to.
func (w *Writer) empty(from, to time.Time) []journal.Pending {
	t := w.table
	keys := t.def.PartitionKeys
	var pending []journal.Pending
	for at := catalog.DateTimeOf(from.In(t.zone())); !from.IsZero() && len(t.opts.Scheme) > 0 && len(pending) < maxEmpty; {
		values, err := t.opts.Scheme.Values(keys, at)
		if err != nil {
			break // another key's values cannot be made up
		}
		span, err := t.opts.Scheme.Span(keys.Names(), values)
		if err != nil || span.End.Compare(at) <= 0 || partition.Reached(span.End, t.opts.Zone).After(to) {
			break
		}
		// An hour that daylight saving skips has no partition.
		if catalog.DateTimeOf(span.Start.In(t.zone())).Compare(span.End) < 0 {
			pending = append(pending, w.plan(values, t.defaultLocation(values), to))
		}
		at = span.End
	}
	return pending
}
