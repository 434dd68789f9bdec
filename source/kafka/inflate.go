package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type codec uint8

const (
	uncompressed codec = iota
	gzipCodec
	snappyCodec
	lz4Codec
	zstdCodec
)

var errTooLarge = errors.New("too large")

// inflater decompresses batches into one buffer that it reuses.
type inflater struct {
	limit  int
	buffer []byte
	gzip   gzip.Reader
	zstd   *zstd.Decoder
	// in and out count the bytes since they were last reset.
	in, out int
}

// inflate returns data decompressed, which is valid until the next call.
func (z *inflater) inflate(c codec, data []byte) (out []byte, err error) {
	switch c {
	case uncompressed:
		return data, nil
	case gzipCodec:
		out, err = z.gunzip(data)
	case snappyCodec:
		out, err = z.unsnappy(data)
	case lz4Codec:
		out, err = z.unlz4(data)
	case zstdCodec:
		out, err = z.unzstd(data)
	default:
		return nil, fmt.Errorf("its codec, number %d, is unknown", c)
	}
	if errors.Is(err, errTooLarge) || len(out) > z.limit {
		return nil, fmt.Errorf("it decompresses to more than MaxBatchBytes, %d", z.limit)
	} else if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	z.buffer, z.in, z.out = out[:0], z.in+len(data), z.out+len(out)
	return out, nil
}

func (z *inflater) gunzip(data []byte) ([]byte, error) {
	if err := z.gzip.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(z.buffer)
	_, err := out.ReadFrom(io.LimitReader(&z.gzip, int64(z.limit)+1))
	return out.Bytes(), err
}

func (z *inflater) unzstd(data []byte) (out []byte, err error) {
	if z.zstd == nil {
		// The limit bounds the window too, which producers announce at up to 128 MiB.
		z.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
			zstd.WithDecoderMaxMemory(uint64(max(z.limit, 128<<20))), zstd.IgnoreChecksum(true))
		if err != nil {
			return nil, err
		}
	}
	if out, err = z.zstd.DecodeAll(data, z.buffer); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = errTooLarge
	}
	return out, err
}

// unsnappy reads one bare block, or the blocks in the framing of Java's snappy library.
func (z *inflater) unsnappy(data []byte) (out []byte, err error) {
	const magic, headerSize = "\x82SNAPPY\x00", 16
	if !bytes.HasPrefix(data, []byte(magic)) {
		return z.appendSnappy(z.buffer, data)
	}
	for out = z.buffer; len(data) > 0 && err == nil; {
		if len(data) >= headerSize && bytes.HasPrefix(data, []byte(magic)) {
			data = data[headerSize:]
			continue
		}
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		out, err = z.appendSnappy(out, data[4:end])
		data = data[end:]
	}
	return out, err
}

func (z *inflater) appendSnappy(out, block []byte) ([]byte, error) {
	n, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if n > z.limit-len(out) {
		return nil, errTooLarge
	}
	out = slices.Grow(out, n)
	_, err = s2.Decode(out[len(out):len(out)+n], block)
	return out[:len(out)+n], err
}

// unlz4 reads a frame block by block, straight into the buffer. It passes over
// the frame's checksums: the batch has its own, and producers before Kafka
// 0.10 got that of the header wrong.
func (z *inflater) unlz4(data []byte) ([]byte, error) {
	const (
		magic                                                = 0x184d2204
		independent, blockChecksums, contentSize, dictionary = 1 << 5, 1 << 4, 1 << 3, 1
		stored                                               = 1 << 31
		window                                               = 64 << 10
	)
	if len(data) < 7 || binary.LittleEndian.Uint32(data) != magic || data[4]&dictionary != 0 {
		return nil, lz4.ErrInvalidFrame
	}
	flags, maxBlock := data[4], 1<<(8+2*(data[5]>>4&7))
	out, i := z.buffer, 7+8*btoi(flags&contentSize != 0)
	for len(out) <= z.limit {
		if i+4 > len(data) {
			return nil, io.ErrUnexpectedEOF
		}
		header := binary.LittleEndian.Uint32(data[i:])
		if header == 0 {
			break
		}
		block, end := span(data, i+4, int64(header&^stored))
		if end > len(data) {
			return nil, io.ErrUnexpectedEOF
		}
		i = end + 4*btoi(flags&blockChecksums != 0)
		if header&stored != 0 {
			out = append(out, block...)
			continue
		}
		room := min(maxBlock, 255*len(block))
		out = slices.Grow(out, room)
		var history []byte
		if flags&independent == 0 {
			history = out[max(len(out)-window, 0):]
		}
		n, err := lz4.UncompressBlockWithDict(block, out[len(out):len(out)+room], history)
		if err != nil {
			return nil, err
		}
		out = out[:len(out)+n]
	}
	return out, nil
}

// shrink lets go of a buffer that an unusual batch has made large.
func (z *inflater) shrink() {
	if cap(z.buffer) > 16<<20 {
		z.buffer = nil
	}
}

func (z *inflater) close() {
	if z.zstd != nil {
		z.zstd.Close()
	}
}
