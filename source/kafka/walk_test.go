package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/raw"
	. "github.com/hivepipe/hivepipe/internal/harness/tabletest"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/source/kafka/kafkatest"
)

// encodeBatch returns a record batch of n events from offset base on.
func encodeBatch(t testing.TB, c codec, base, n int) []byte {
	return encodeMessages(t, c, base, events(0, base, base+n))
}

func encodeMessages(t testing.TB, c codec, base int, messages []kafkatest.Message) []byte {
	var records []byte
	n := len(messages)
	for i, m := range messages {
		r := kmsg.Record{OffsetDelta: int32(i), Value: m.Value}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		records = r.AppendTo(records)
	}
	if c != uncompressed {
		choice := []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}[c-1]
		records, _ = Must(kgo.DefaultCompressor(choice))(t).Compress(new(bytes.Buffer), records)
	}
	b := kmsg.RecordBatch{FirstOffset: int64(base), Magic: 2, Attributes: int16(c), LastOffsetDelta: int32(n - 1), NumRecords: int32(n), Records: records}
	return seal(b.AppendTo(nil))
}

// seal sets a batch's length and checksum.
func seal(b []byte) []byte {
	if len(b) < oldHeaderSize {
		return b
	}
	binary.BigEndian.PutUint32(b[atLength:], uint32(len(b)-atLeaderEpoch))
	if batch(b).old() {
		binary.BigEndian.PutUint32(b[atLeaderEpoch:], crc32.ChecksumIEEE(b[atMagic:]))
	} else {
		binary.BigEndian.PutUint32(b[atChecksum:], crc32.Checksum(b[atAttributes:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return b
}

// queued returns a session with no fetcher, whose one partition has a log in its queue.
func queued(src Source, callers int, log []byte, from, stop int64) (*session, error) {
	src.Stop = Latest()
	r := &reader{src: src.withDefaults(), callers: callers, chunk: usualChunk}
	var err error
	if r.plan, err = newPlan(r.src, source.Options{}); err != nil {
		return nil, err
	}
	found, err := r.scan(log, from, stop, nil)
	if err != nil {
		return nil, err
	}
	c := &cursor{offset: from, expansion: firstExpansion}
	c.growth.Store(firstGrowth)
	r.session = startSession(r, nil)
	response := &buffer{broker: "broker"} // without its bytes, which are not the pool's
	r.session.advance(c, found.next, found.segment(response))
	return r.session, nil
}

func walkAll(data []byte, limit int64, visit func(*message) error) (next int64, err error) {
	s, err := queued(Source{Schema: idSchema, MaxBatchBytes: limit, ReadAhead: 1}, 1, data, 0, math.MaxInt64)
	for err == nil {
		var c chunk
		if c, err = s.take(context.Background()); errors.Is(err, io.EOF) {
			return next, nil
		} else if err == nil {
			next, err = c.next, new(walker).walk(c.segment, func(run []message) (err error) {
				for i := range run {
					err = errors.Join(err, visit(&run[i]))
				}
				return err
			})
			s.finish(c, nil)
		}
	}
	return 0, err
}

func ignore(*message) error { return nil }

func TestPositionPassesCompactedGaps(t *testing.T) {
	emptied := encodeBatch(t, uncompressed, 8, 3)[:atRecords]
	binary.BigEndian.PutUint32(emptied[atCount:], 0)
	log := append(encodeBatch(t, lz4Codec, 2, 2), seal(emptied)...)
	log = append(log, encodeBatch(t, uncompressed, 11, 1)[:70]...) // cut short
	count := 0
	Equal(t, "the position", Must(walkAll(log, 1<<20, func(*message) error { count++; return nil }))(t), 11)
	Equal(t, "the count", count, 2)
}

func TestDamagedAndOversizedBatchesAreRefused(t *testing.T) {
	damaged := encodeBatch(t, uncompressed, 7, 1)
	damaged[len(damaged)-5]++
	_, err := walkAll(damaged, 1<<20, ignore)
	Fails(t, err, "offset 7", "checksum")
	for c := range zstdCodec + 1 {
		_, err = walkAll(encodeBatch(t, c, 0, 1000), 50<<10, ignore)
		Fails(t, err, "MaxBatchBytes")
	}
}

func TestAbortedTransactionEndsAtItsMarker(t *testing.T) {
	of := func(producer int64, attributes byte, b []byte) []byte {
		b[atAttributes+1] |= attributes
		binary.BigEndian.PutUint64(b[atProducer:], uint64(producer))
		return seal(b)
	}
	record := kmsg.Record{Key: []byte{0, 0, 0, 0}}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	marker := kmsg.RecordBatch{FirstOffset: 2, Magic: 2, NumRecords: 1, Records: record.AppendTo(nil)}
	log := slices.Concat(
		of(7, transactionalBit, encodeBatch(t, uncompressed, 0, 1)), of(8, transactionalBit, encodeBatch(t, uncompressed, 1, 1)),
		of(7, transactionalBit|controlBit, marker.AppendTo(nil)), of(7, transactionalBit, encodeBatch(t, uncompressed, 3, 1)),
	)
	r := &reader{src: Source{MaxBatchBytes: 1 << 20}, chunk: usualChunk}
	found := Must(r.scan(log, 0, 4, []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 7}}))(t)
	Equal(t, "the void batches", fmt.Sprint(found.aborted), "[0]")
}

func TestFramingsOfOtherProducers(t *testing.T) {
	text := bytes.Repeat([]byte("some text, "), 20000)
	var framed bytes.Buffer
	w := lz4.NewWriter(&framed)
	OK(t, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(text)))))
	Must(w.Write(text))(t)
	OK(t, w.Close())
	// Two linked blocks: "abcd" stored, and then a match of it before "efghi".
	linked := []byte("\x04\x22\x4d\x18\x40\x40\x00\x04\x00\x00\x80abcd\x09\x00\x00\x00\x00\x04\x00\x50efghi\x00\x00\x00\x00")
	inflate := func(c codec, data []byte) []byte {
		return Must(new(inflater).inflate(make([]byte, 0, 1<<20), c, data))(t)
	}
	Equal(t, "lz4 with checksums", bytes.Equal(inflate(lz4Codec, framed.Bytes()), text), true)
	Equal(t, "linked lz4", string(inflate(lz4Codec, linked)), "abcdabcdefghi")
	Equal(t, "Java's snappy", bytes.Equal(inflate(snappyCodec, xerial.Encode(nil, text)), text), true)
}

func FuzzWalk(f *testing.F) {
	for c := range zstdCodec + 1 {
		f.Add(encodeBatch(f, c, 5, 2))
	}
	f.Add((&kmsg.MessageV0{Key: []byte("k"), Value: []byte("v")}).AppendTo(nil))
	f.Add((&kmsg.MessageV1{Magic: 1, Value: []byte("v")}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, data := range [][]byte{data, seal(bytes.Clone(data))} {
			_, _ = walkAll(data, 1<<20, func(m *message) error {
				Equal(t, "a copy's value", string(messageOf(m.record()).value), string(m.value))
				return nil
			})
		}
	})
}

// BenchmarkDecode gives the source's cost after the socket, with a format that only copies.
func BenchmarkDecode(b *testing.B) {
	for name, c := range map[string]struct {
		codec codec
		each  int
	}{"none": {uncompressed, 128}, "lz4": {lz4Codec, 128}, "zstd": {zstdCodec, 128}, "single": {uncompressed, 1}} {
		b.Run(name, func(b *testing.B) {
			const n = 200_000 / 128 * 128
			var log []byte
			for i := 0; i < n; i += c.each {
				log = append(log, encodeBatch(b, c.codec, i, c.each)...)
			}
			src := Source{Format: raw.Format{}, Schema: catalog.Schema{{Name: "v", Type: binaryType}}}
			for b.Loop() {
				s := Must(queued(src, 1, log, 0, n))(b)
				for batch, err := s.Read(b.Context()); !errors.Is(err, io.EOF); batch, err = s.Read(b.Context()) {
					OK(b, err)
					batch.Release()
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/record")
		})
	}
}
