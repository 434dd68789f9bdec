package orc

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/orc/internal/decode"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/column"
)

// Layout describes a file from its footer. Files have the same key if they
// agree on types, codec, format version, row index stride, kind and version of
// writer, calendar and user metadata. One with incomplete statistics has none.
func (Format) Layout(f format.File) (format.Layout, error) {
	in, err := openInput(f)
	if err != nil {
		return format.Layout{}, err
	}
	zoned, err := in.Zoned()
	if err != nil {
		return format.Layout{}, fileError(f, err)
	}
	return format.Layout{Rows: int64(in.Rows), Blocks: len(in.Stripes), Key: in.key, Zoned: zoned}, nil
}

// input is a file whose stripes are to be copied.
type input struct {
	*decode.File
	stats []meta.Stats
	key   string
}

func openInput(f format.File) (input, error) {
	file, err := decode.Open(f, f.Size())
	if err != nil {
		return input{}, fileError(f, err)
	}
	in := input{File: file, stats: make([]meta.Stats, len(file.Stats))}
	copyable := len(file.Types) > 0 && len(file.Stats) == len(file.Types)
	for i, message := range file.Stats {
		if in.stats[i], err = meta.ParseStats(message); err != nil {
			return input{}, fileError(f, fmt.Errorf("statistics of column %d: %w", i, err))
		}
		copyable = copyable && !in.stats[i].LacksBounds()
	}
	if copyable {
		shared := in.sharedFooter()
		if shared.Writer == 0 { // readers go by the release only of C++, to distrust its bloom filters
			shared.Software = ""
		}
		in.key = fmt.Sprintf("orc %v %d %d %x", in.Version, in.Compression, in.WriterVersion, sha256.Sum256(shared.Append(nil)))
	}
	return in, nil
}

// sharedFooter returns the part of the footer that a merged file takes over.
// The writer stays the input's, as it tells readers how far to trust the stripes.
func (in input) sharedFooter() meta.Footer {
	return meta.Footer{
		Types: in.Types, UserMetadata: slices.SortedFunc(slices.Values(in.UserMetadata), bytes.Compare),
		Stride: in.Stride, Writer: in.Writer, Calendar: in.Calendar, Software: in.Software,
	}
}

// Concat writes one file that holds the stripes of files as they are, with
// their indexes and statistics. The files must have the same key in [Format.Layout].
func (Format) Concat(w io.Writer, files []format.File) (rows int64, err error) {
	if len(files) == 0 {
		return 0, errors.New("orc: there are no files to merge")
	}
	mem := column.Allocator(nil)
	buf := mem.Allocate(512 << 10)
	defer mem.Free(buf)
	out, key, described := assembler{w: w}, "", true
	for i, f := range files {
		in, err := openInput(f)
		if err != nil {
			return 0, err
		}
		if i == 0 {
			key, out.ps, out.footer = in.key, in.PostScript, in.sharedFooter()
		}
		if in.key == "" || in.key != key {
			return 0, fileError(f, fmt.Errorf("its stripes cannot be copied into a file like %s", files[0].Name()))
		}
		stripeStats, whole, err := in.StripeStats()
		if err != nil {
			return 0, fileError(f, err)
		}
		out.stripeStats, described = append(out.stripeStats, stripeStats...), described && whole
		out.ps.ChunkSize = max(out.ps.ChunkSize, in.ChunkSize)
		if in.Rows > 0 {
			out.addStats(in.stats)
		}
		for _, s := range in.Stripes {
			out.addStripe(s)
			if _, err := io.CopyBuffer(&out, io.NewSectionReader(in, int64(s.Offset), int64(s.Size())), buf); err != nil {
				return 0, cmp.Or(out.err, fileError(f, err))
			}
		}
	}
	if !described { // a shorter list would be matched with the wrong stripes
		out.stripeStats = nil
	}
	if out.finish(); out.err != nil {
		return 0, out.err
	}
	return int64(out.footer.Rows), nil
}
