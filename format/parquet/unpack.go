package parquet

import "encoding/binary"

// hybridReader reads Parquet's hybrid of run lengths and bit packing.
type hybridReader struct {
	data   []byte // after the current run; it has slack
	width  uint
	left   int    // values of the current run
	value  uint32 // of a repeated run
	packed []byte // of a packed run, with slack; otherwise nil
	bit    uint   // of the next value in packed
}

func (r *hybridReader) nextRun() bool {
	header, n := binary.Uvarint(r.data)
	if n <= 0 || header > 1<<32 {
		return false
	}
	r.data = r.data[n:]
	count, size := int(header>>1), int(r.width+7)/8
	switch {
	case header&1 == 0:
		if size > len(r.data) {
			return false
		}
		r.left, r.value, r.packed = count, binary.LittleEndian.Uint32(r.data[:4])&(1<<(8*size)-1), nil
	case r.width == 0:
		r.left, r.value, r.packed = 8*count, 0, nil
	default: // some writers do not pad the last group
		size = min(count*int(r.width), len(r.data))
		r.left, r.packed, r.bit = 8*count, r.data[:size+slack], 0
		if size < count*int(r.width) {
			r.left = 8 * size / int(r.width)
		}
	}
	r.data = r.data[size:]
	return true
}

// readHybrid fills out, or reports that the data ran out.
func readHybrid[T uint8 | uint32](r *hybridReader, out []T) bool {
	for len(out) > 0 {
		if r.left == 0 && !r.nextRun() {
			return false
		}
		n := min(r.left, len(out))
		if r.packed == nil {
			fill(out[:n], T(r.value))
		} else {
			unpack(out[:n], r.packed, r.bit, r.width)
			r.bit += uint(n) * r.width
		}
		r.left, out = r.left-n, out[n:]
	}
	return true
}

func unpack[T uint8 | uint32](out []T, src []byte, bit, width uint) {
	mask := uint64(1)<<width - 1
	if width <= 14 || width <= 16 && bit%8 == 0 {
		w := width & 63
		for ; len(out) >= 8; out, bit = out[8:], bit+8*w {
			low := binary.LittleEndian.Uint64(src[bit/8:]) >> (bit & 7)
			high := binary.LittleEndian.Uint64(src[(bit+4*w)/8:]) >> ((bit + 4*w) & 7)
			out[0], out[1], out[2], out[3] = T(low&mask), T(low>>w&mask), T(low>>w>>w&mask), T(low>>w>>w>>w&mask)
			out[4], out[5], out[6], out[7] = T(high&mask), T(high>>w&mask), T(high>>w>>w&mask), T(high>>w>>w>>w&mask)
		}
	}
	for i := range out {
		out[i] = T(binary.LittleEndian.Uint64(src[bit/8:]) >> (bit & 7) & mask)
		bit += width
	}
}

const lowBits = 0x0101010101010101

// readLevels is readHybrid, with a faster way for levels of one bit.
func readLevels(r *hybridReader, out []uint8) bool {
	for r.width == 1 && len(out) >= 8 {
		if r.left == 0 && !r.nextRun() {
			return false
		}
		n := min(r.left, len(out))
		if r.packed != nil && n >= 8 {
			n &^= 7
			spreadBits(out[:n], r.packed, r.bit)
			r.bit, r.left = r.bit+uint(n), r.left-n
		} else {
			readHybrid(r, out[:n])
		}
		out = out[n:]
	}
	return readHybrid(r, out)
}

// spreadBits gives each bit a byte, eight at a time.
func spreadBits(out, src []byte, bit uint) {
	for ; len(out) >= 8; out, bit = out[8:], bit+8 {
		b := uint64(byte(binary.LittleEndian.Uint16(src[bit/8:]) >> (bit & 7)))
		binary.LittleEndian.PutUint64(out, (b*lowBits&0x8040201008040201+0x7f*lowBits)>>7&lowBits)
	}
}
