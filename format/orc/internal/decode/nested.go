package decode

import (
	"errors"

	"github.com/hivepipe/hivepipe/format/orc/internal/arena"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/nocopy"
)

func (r *Reader) structs(fields []*node) values {
	return func(b *column.Builder, rs rows) error {
		for i, f := range fields {
			if err := f.read(r, b.Children[i], rs.n, rs.valid); err != nil {
				return err
			}
		}
		b.EndStructs(rs.n)
		return nil
	}
}

// lists reads maps too, which have two children.
func (r *Reader) lists(lengths *runs[int64], children []*node) values {
	return func(b *column.Builder, rs rows) error {
		sizes, total, err := takeLengths(lengths, rs.count)
		if err != nil {
			return err
		}
		for i, child := range children {
			for left := total; left > 0; left -= step {
				if err := child.read(r, b.Children[i], int(min(left, step)), nil); err != nil {
					return err
				}
			}
		}
		if len(children) == 2 && children[0].hadNull {
			return errors.New("a map has a NULL key, which a batch cannot hold")
		}
		for i := range rs.n {
			size := 0
			if rs.valid == nil || rs.valid[i] != 0 {
				size, sizes = int(sizes[0]), sizes[1:]
			}
			b.AppendList(size)
		}
		return nil
	}
}

func (r *Reader) unions(data *runs[byte], alternatives []*node) values {
	var mask []byte
	return func(b *column.Builder, rs rows) error {
		stored, err := data.take(rs.count)
		if err != nil {
			return err
		}
		first := b.Len()
		tags := nocopy.Bytes(column.Extend[int8](b.Children[0], rs.n))
		copy(tags, stored)
		spread(tags, rs)
		mask = arena.Grow(&r.mem, mask[:0], rs.n)[:rs.n]
		for tag, alternative := range alternatives {
			for i := range mask {
				mask[i] = 0
				switch {
				case rs.valid != nil && rs.valid[i] == 0:
					b.Children[0].SetNull(first + i)
				case int(tags[i]) >= len(alternatives):
					return errors.New("a union's tag names no alternative")
				case int(tags[i]) == tag:
					mask[i] = 1
				}
			}
			if err := alternative.read(r, b.Children[1+tag], rs.n, mask); err != nil {
				return err
			}
		}
		b.EndStructs(rs.n)
		return nil
	}
}
