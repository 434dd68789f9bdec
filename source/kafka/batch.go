package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batch is one entry of a log as it is stored and sent: a record batch, or in
// the formats before 2 a message, which may wrap others. Its methods read the
// header, whose presence [scan] has checked.
type batch []byte

// Places in the header. All formats agree up to the magic byte.
const (
	atLength      = 8
	atLeaderEpoch = 12 // the length counts from here
	atMagic       = 16
	atChecksum    = 17
	atAttributes  = 21 // the checksum covers the rest
	atLastDelta   = 23
	atFirstTime   = 27
	atMaxTime     = 35
	atProducer    = 43
	atCount       = 57
	atRecords     = 61

	atOldChecksum   = 12
	atOldAttributes = 17
	atOldTime       = 18 // in format 1
	oldHeaderSize   = 26 // with no time, key or value
)

// Bits of the attributes.
const (
	codecBits        = 7
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

func (b batch) int32(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b batch) old() bool          { return b[atMagic] < 2 }
func (b batch) baseOffset() int64  { return b.int64(0) }
func (b batch) codec() codec       { return codec(b.attributes() & codecBits) }

func (b batch) attributes() byte {
	if b.old() {
		return b[atOldAttributes]
	}
	return b[atAttributes+1]
}

// lastOffset is unchanged by compaction, even if that message is gone.
func (b batch) lastOffset() int64 {
	if b.old() {
		return b.baseOffset()
	}
	return b.baseOffset() + int64(b.int32(atLastDelta))
}

func (b batch) count() int {
	if b.old() {
		return 1
	}
	return int(b.int32(atCount))
}

func (b batch) covers(offset int64) bool { return offset >= b.baseOffset() && offset <= b.lastOffset() }

// whole reports whether compaction is known to have left b as it was written.
func (b batch) whole() bool {
	if b.old() {
		return b.codec() == uncompressed
	}
	return b.count() == int(b.int32(atLastDelta))+1
}

func (b batch) epoch() int32 {
	if b.old() {
		return noEpoch
	}
	return b.int32(atLeaderEpoch)
}

func (b batch) checksum() uint32 {
	if b.old() {
		return uint32(b.int32(atOldChecksum))
	}
	return uint32(b.int32(atChecksum))
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func (b batch) verify() error {
	table, from := castagnoli(), atAttributes
	if b.old() {
		table, from = crc32.IEEETable, atMagic
	}
	if crc32.Checksum(b[from:], table) != b.checksum() {
		return errChecksum
	}
	return nil
}

// firstBatch returns the first of batches that were scanned.
func firstBatch(batches []byte) batch {
	return batches[:atLeaderEpoch+int(batch(batches).int32(atLength))]
}

// measure returns the size of the batch that data begins with. That may be
// more than len(data), and is zero if too little is there to tell.
func measure(data []byte, limit int64) (int, error) {
	if len(data) < atLeaderEpoch {
		return 0, nil
	}
	b := batch(data)
	size := atLeaderEpoch + int64(b.int32(atLength))
	switch {
	case size > limit:
		return 0, fmt.Errorf("it has %d bytes, and "+maxBatchBytesName+" is %d", size, limit)
	case size < oldHeaderSize:
		return 0, errTruncated
	case size > int64(len(data)):
	case b[atMagic] > 2:
		return 0, fmt.Errorf("its format is version %d, and the newest known is 2", b[atMagic])
	case !b.old() && size < atRecords:
		return 0, errTruncated
	case b.lastOffset() < b.baseOffset() || b.lastOffset() == math.MaxInt64:
		return 0, errOutOfOrder
	}
	return int(size), nil
}

var (
	errTruncated  = errors.New("it is shorter than its contents")
	errOutOfOrder = errors.New("its offsets are out of order")
	errChecksum   = errors.New("its checksum is wrong")
)

func badBatch(offset int64, cause error) error {
	return fmt.Errorf("the batch at offset %d cannot be read: %w", offset, cause)
}

// scanned is what a response holds for one partition.
type scanned struct {
	batches    []byte  // whole, and each with an offset in the range asked for
	aborted    []int64 // the base offsets of those in aborted transactions
	last       batch   // of them, or nil
	pieces     []piece // that they make, in order
	compressed bool    // some of them are
	next       int64
	cutShort   int // the size of a last batch that did not fit
}

// segment returns the batches, which lie in a response, as one for a queue.
func (s scanned) segment(response *buffer) *segment {
	return &segment{buffer: response, batches: s.batches, aborted: s.aborted, pieces: s.pieces, compressed: s.compressed}
}

// add notes a batch, which begins a piece if the last is as large as a chunk.
func (s *scanned) add(b batch, most chunkSize) {
	if n := len(s.pieces); n == 0 || !most.hasRoom(s.pieces[n-1].size, s.pieces[n-1].messages) {
		s.pieces = append(s.pieces, piece{})
	}
	p := &s.pieces[len(s.pieces)-1]
	p.size += len(b)
	p.messages += max(b.count(), 0)
	p.last, s.last = b, b
	s.compressed = s.compressed || b.codec() != uncompressed
}

// scan finds the batches with offsets from from up to stop. It reads headers
// only, and leaves the work on their contents to be shared out.
//
// A broker sends aborted data even to one who asks for committed data, with a
// list of where each aborted transaction began. Each lasts until its marker.
func (r *reader) scan(data []byte, from, stop int64, aborts []kmsg.FetchResponseTopicPartitionAbortedTransaction) (scanned, error) {
	slices.SortFunc(aborts, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	s := scanned{next: from}
	begin, end := 0, 0
	for s.next < stop {
		size, err := measure(data[end:], r.src.MaxBatchBytes)
		if err != nil {
			return s, badBatch(s.next, err)
		}
		if size == 0 || size > len(data)-end {
			s.cutShort = size
			break
		}
		b := batch(data[end : end+size])
		last := b.lastOffset()
		for ; len(aborts) > 0 && aborts[0].FirstOffset <= last; aborts = aborts[1:] {
			aborting[aborts[0].ProducerID] = true
		}
		if len(aborting) > 0 && !b.old() && b.attributes()&transactionalBit != 0 && aborting[b.int64(atProducer)] {
			if b.attributes()&controlBit == 0 {
				s.aborted = append(s.aborted, b.baseOffset())
			} else if b.aborts() {
				delete(aborting, b.int64(atProducer))
			}
		}
		switch {
		case last >= s.next:
			s.next = min(last+1, stop)
			s.add(b, r.chunk)
		case begin == end:
			begin += size
		default:
			return s, badBatch(s.next, errOutOfOrder)
		}
		end += size
	}
	s.batches = data[begin:end]
	return s, nil
}

// aborts reports whether a control batch holds an abort marker. Its key is a
// version and a type, in which zero means abort.
func (b batch) aborts() bool {
	var m message
	_, _, _, ok := m.parse(b[atRecords:])
	return ok && len(m.key) >= 4 && m.key[2]|m.key[3] == 0
}
