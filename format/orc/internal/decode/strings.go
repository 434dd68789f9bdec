package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/format/orc/internal/meta"
	"github.com/hivepipe/hivepipe/internal/column"
)

// strings reads text and binary. A char loses its padding, as in Hive.
func (r *Reader) strings(id uint64, trim bool) values {
	lengths := r.ints(id, meta.Length, unsigned)
	if e := r.footer.Encodings[id]; e.Kind%2 == meta.Dictionary {
		d := &dictionary{
			r: r, size: e.DictionarySize, trim: trim,
			lengths: lengths, data: r.stream(id, meta.DictionaryData), ids: r.ints(id, meta.Data, unsigned),
		}
		return d.read
	}
	data := r.stream(id, meta.Data)
	return func(b *column.Builder, rs rows) error {
		sizes, total, err := takeLengths(lengths, rs.count)
		if err == nil {
			err = r.spend(total)
		}
		for have := 0; err == nil && have < int(total); {
			var part []byte
			part, err = data.next(int(total) - have)
			have += copy(b.Spare(have + len(part))[have:], part)
		}
		if err != nil {
			return err
		}
		if trim {
			trimAll(b.Spare(int(total)), sizes)
		}
		endAll(b, rs, sizes)
		return nil
	}
}

// takeLengths returns n lengths and their sum.
func takeLengths(lengths *runs[int64], n int) (sizes []int64, total int64, err error) {
	if sizes, err = lengths.take(n); err != nil {
		return nil, 0, err
	}
	var all int64
	for _, size := range sizes {
		total, all = total+size, all|size
	}
	if uint64(all) >= maxBatchBytes {
		return nil, 0, errTooLarge
	}
	return sizes, total, nil
}

// trimAll drops the spaces after each of the values in buf, and closes them up.
func trimAll(buf []byte, sizes []int64) {
	to := buf
	for i, size := range sizes {
		n := copy(to, bytes.TrimRight(buf[:size], " "))
		buf, to, sizes[i] = buf[size:], to[n:], int64(n)
	}
}

// endAll appends the values that were written to b's spare room.
func endAll(b *column.Builder, rs rows, sizes []int64) {
	if rs.valid == nil {
		b.EndEach(sizes)
	}
	for _, valid := range rs.valid {
		if valid == 0 {
			b.EndBytes(0)
			continue
		}
		b.EndBytes(int(sizes[0]))
		sizes = sizes[1:]
	}
}

// overrun is how far a short entry is copied beyond its end, since a constant
// length takes a few moves rather than a call.
const overrun = 32

type dictionary struct {
	r            *Reader
	lengths, ids *runs[int64]
	data         *stream
	size         uint64
	trim         bool

	bytes   []byte // nil until it is loaded
	entries []entry
}

type entry struct{ offset, size int32 }

func (d *dictionary) load() error {
	mem := &d.r.mem
	for left := d.size; left > 0; left -= min(left, step) {
		sizes, total, err := takeLengths(d.lengths, int(min(left, step)))
		if err != nil {
			return err
		}
		if mem.Size()+total > maxBatchBytes {
			return errors.New("it passes the limit of 1 GiB for a stripe's dictionaries")
		}
		at := len(d.bytes)
		for end := at + int(total); len(d.bytes) < end; {
			part, err := d.data.next(end - len(d.bytes))
			if err != nil {
				return err
			}
			d.bytes = arena.Append(mem, d.bytes, part...)
		}
		d.entries = arena.Grow(mem, d.entries, len(sizes))
		for _, size := range sizes {
			v := d.bytes[at : at+int(size)]
			if d.trim {
				v = bytes.TrimRight(v, " ")
			}
			d.entries = append(d.entries, entry{int32(at), int32(len(v))})
			at += int(size)
		}
	}
	d.bytes = arena.Grow(mem, d.bytes, overrun)[:len(d.bytes)+overrun]
	return nil
}

func (d *dictionary) read(b *column.Builder, rs rows) error {
	if d.bytes == nil {
		if err := d.load(); err != nil {
			return fmt.Errorf("dictionary: %w", err)
		}
	}
	ids, err := d.ids.take(rs.count)
	if err != nil {
		return err
	}
	entries, data, total := d.entries, d.bytes, int64(0)
	for _, id := range ids {
		if uint64(id) >= uint64(len(entries)) {
			return errors.New("a value is not in its dictionary")
		}
		total += int64(entries[id].size)
	}
	if err := d.r.spend(total); err != nil {
		return err
	}
	out, at := b.Spare(int(total)+overrun), 0
	for i, id := range ids {
		from, size := int(entries[id].offset), int(entries[id].size)
		if size <= overrun {
			to, from := (*[overrun]byte)(out[at:at+overrun]), (*[overrun]byte)(data[from:from+overrun])
			*(*[16]byte)(to[:16]), *(*[16]byte)(to[16:]) = [16]byte(from[:16]), [16]byte(from[16:])
		} else {
			copy(out[at:], data[from:from+size])
		}
		at, ids[i] = at+size, int64(size)
	}
	endAll(b, rs, ids)
	return nil
}
