package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/segmentio/kafka-go/protocol"
)

var errChecksum = errors.New("its checksum is wrong")

// walker visits the messages of scanned batches, without copying them.
type walker struct {
	inflater
	castagnoli *crc32.Table
	message    message
}

func newWalker(limit int64) walker {
	return walker{inflater: inflater{limit: int(limit)}, castagnoli: crc32.MakeTable(crc32.Castagnoli)}
}

// walk visits the committed messages of seg, in order. A message is valid
// only during its visit.
func (w *walker) walk(seg *segment, visit func(*message) error) error {
	for rest := seg.batches; len(rest) > 0; {
		b := firstBatch(rest)
		rest = rest[len(b):]
		var err error
		if b.old() {
			err = w.walkOld(b, seg, visit)
		} else {
			err = w.walkRecords(b, seg, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (seg *segment) covers(offset int64) bool { return offset >= seg.from && offset < seg.next.Offset }

func (w *walker) walkRecords(b batch, seg *segment, visit func(*message) error) error {
	base := b.baseOffset()
	if crc32.Checksum(b[atAttributes:], w.castagnoli) != uint32(b.int32(atChecksum)) {
		return badBatch(base, errChecksum)
	}
	// Compaction may leave a batch with no records, to remember its producer.
	if _, void := slices.BinarySearch(seg.aborted, base); void || b.attributes()&controlBit != 0 || b.count() == 0 {
		return nil
	}
	records, err := w.inflate(b.codec(), b[atRecords:])
	if err != nil {
		return badBatch(base, err)
	}
	m := &w.message
	m.epoch, m.appendTime = b.int32(atLeaderEpoch), b.attributes()&appendTimeBit != 0
	firstTime, maxTime, lastDelta := b.int64(atFirstTime), b.int64(atMaxTime), int64(b.int32(atLastDelta))
	for range b.count() {
		timeDelta, offsetDelta, rest, ok := m.parse(records)
		if !ok {
			return badBatch(base, errTruncated)
		}
		if offsetDelta < 0 || offsetDelta > lastDelta {
			return badBatch(base, errors.New("a record's offset is outside it"))
		}
		records, m.offset, m.millis = rest, base+offsetDelta, firstTime+timeDelta
		if m.appendTime {
			m.millis = maxTime
		}
		if seg.covers(m.offset) {
			if err := visit(m); err != nil {
				return err
			}
		}
	}
	if len(records) > 0 {
		return badBatch(base, errors.New("it is longer than its records"))
	}
	return nil
}

// walkOld visits a message of format 0 or 1, or those that it wraps.
//
// kafka-go decodes each message. The unwrapping is ours, since kafka-go sets
// no limit on it, and misplaces offsets in format 0 and after compaction.
func (w *walker) walkOld(b batch, seg *segment, visit func(*message) error) error {
	messages, err := w.unwrap(b)
	if err != nil {
		return badBatch(b.baseOffset(), err)
	}
	for i := range messages {
		if m := &messages[i]; seg.covers(m.offset) {
			if err := visit(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) unwrap(b batch) ([]message, error) {
	outer, err := decodeOld(b)
	if err != nil || b.codec() == uncompressed {
		return []message{outer}, err
	}
	inner, err := w.inflate(b.codec(), outer.value)
	if err != nil {
		return nil, err
	}
	var messages []message
	for len(inner) > 0 {
		size, err := measure(inner, int64(w.limit))
		if err != nil || size == 0 || size > len(inner) {
			return nil, errTruncated
		}
		wrapped := batch(inner[:size])
		if inner = inner[size:]; !wrapped.old() || wrapped.codec() != uncompressed {
			return nil, errors.New("it wraps another batch")
		}
		m, err := decodeOld(wrapped)
		if err != nil {
			return nil, err
		}
		if outer.appendTime {
			m.millis, m.appendTime = outer.millis, true
		}
		messages = append(messages, m)
	}
	// The wrapper has the last one's offset. Theirs are relative in format 1.
	for i := range messages {
		messages[i].offset += outer.offset - messages[len(messages)-1].offset
	}
	return messages, nil
}

// decodeOld returns a message as it stands, without decompressing its value.
func decodeOld(b batch) (m message, err error) {
	if crc32.ChecksumIEEE(b[atMagic:]) != uint32(b.int32(atLeaderEpoch)) {
		return m, errChecksum
	}
	// kafka-go takes a set of messages with its size in front.
	set := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(b)), uint32(len(b))), b...)
	plain := set[4:]
	plain[atOldAttributes] = 0
	binary.BigEndian.PutUint32(plain[atLeaderEpoch:], crc32.ChecksumIEEE(plain[atMagic:]))
	var decoded protocol.RecordSet
	if _, err := decoded.ReadFrom(bytes.NewBuffer(set)); err != nil {
		return m, err
	}
	record, err := decoded.Records.ReadRecord()
	if err != nil {
		return m, err
	}
	m = message{offset: record.Offset, millis: noTime, epoch: -1}
	if b[atMagic] == 1 {
		m.millis, m.appendTime = record.Time.UnixMilli(), b.attributes()&appendTimeBit != 0
	}
	if m.key, err = protocol.ReadAll(record.Key); err == nil {
		m.value, err = protocol.ReadAll(record.Value)
	}
	for _, pages := range []protocol.Bytes{record.Key, record.Value} {
		if pages != nil {
			pages.Close()
		}
	}
	return m, err
}
