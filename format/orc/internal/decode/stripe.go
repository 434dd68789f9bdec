package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/format/orc/internal/rle"
)

const (
	// readAhead is shared among the streams that are read.
	readAhead = 16 << 20
	// maxGap is the most that is read in vain to save a call to the file system.
	maxGap = 32 << 10
)

type streamKey struct{ column, kind uint64 }

// stripe is the stripe that is being read.
type stripe struct {
	source
	footer  meta.StripeFooter
	streams map[streamKey]*stream
	used    []*stream
}

func (s *stripe) readFooter(info meta.Stripe) error {
	at, end := info.Offset, info.Offset+info.IndexLength+info.DataLength
	b, err := s.section(end, info.FooterLength)
	if err != nil {
		return err
	}
	if s.footer, err = meta.ParseStripeFooter(b); err != nil {
		return err
	}
	if len(s.footer.Encodings) < len(s.Types) {
		return fmt.Errorf("it describes %d columns of %d", len(s.footer.Encodings), len(s.Types))
	}
	s.streams, s.used = make(map[streamKey]*stream, len(s.footer.Streams)), nil
	for _, st := range s.footer.Streams {
		if st.Length > end-at {
			return errors.New("its streams are longer than the stripe")
		}
		if st.Length > 0 && st.Kind < meta.RowIndex {
			s.streams[streamKey{st.Column, st.Kind}] = &stream{source: &s.source, offset: at, left: st.Length}
		}
		at += st.Length
	}
	return nil
}

func (s *stripe) stream(column uint64, kind meta.StreamKind) *stream {
	st := s.streams[streamKey{column, kind}]
	if st == nil {
		return &stream{source: &s.source}
	}
	s.used = append(s.used, st)
	return st
}

func (s *stripe) bytes(column uint64, kind meta.StreamKind) *runs[byte] {
	return &runs[byte]{stream: s.stream(column, kind), decode: rle.DecodeBytes}
}

func (s *stripe) bits(column uint64, kind meta.StreamKind) *bitRuns {
	return &bitRuns{bytes: s.bytes(column, kind)}
}

// present returns nil for a column that has no NULL in the stripe.
func (s *stripe) present(column uint64) *bitRuns {
	if s.streams[streamKey{column, meta.Present}] == nil {
		return nil
	}
	return s.bits(column, meta.Present)
}

const (
	signed   = true
	unsigned = false
)

func (s *stripe) ints(column uint64, kind meta.StreamKind, signed bool) *runs[int64] {
	decode := rle.DecodeV1
	if s.footer.Encodings[column].Kind >= meta.DirectV2 {
		decode = rle.DecodeV2
	}
	return &runs[int64]{stream: s.stream(column, kind), decode: func(dst []int64, src []byte) (int, int, error) {
		return decode(dst, src, signed)
	}}
}

// preload reads the short streams that are in use, neighbours in one call.
// The long ones read a window at a time as they are consumed.
func (s *stripe) preload() error {
	s.window = min(maxWindow, max(minWindow, readAhead/max(1, len(s.used))))
	short := slices.DeleteFunc(s.used, func(st *stream) bool { return st.left > uint64(s.window) })
	slices.SortFunc(short, func(a, b *stream) int { return cmp.Compare(a.offset, b.offset) })
	for len(short) > 0 {
		from, to, n := short[0].offset, short[0].offset, 0
		for n < len(short) && short[n].offset-to <= maxGap && short[n].offset+short[n].left-from <= maxWindow {
			to = short[n].offset + short[n].left
			n++
		}
		buf := arena.Grow(&s.mem, []byte(nil), int(to-from))[:to-from]
		if err := s.readAt(buf, from); err != nil {
			return err
		}
		for _, st := range short[:n] {
			st.stored, st.left = buf[st.offset-from:][:st.left], 0
		}
		short = short[n:]
	}
	return nil
}
