package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/segmentio/kafka-go/protocol"

	"github.com/hivepipe/hivepipe/format"
)

// walker visits the messages of batches that are not compressed, without copying them.
type walker struct {
	run   [format.MaxRun]message
	count int
}

// walk visits the committed messages of seg, in order and several at a time.
// They are valid only during their visit.
func (w *walker) walk(seg *segment, visit func([]message) error) error {
	defer func() { *w = walker{} }() // or it would keep the segment's buffer alive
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
	return w.visitRun(visit)
}

// keep adds to the run the message that has been put after it, and reports whether it is full.
func (w *walker) keep() (full bool) {
	w.count++
	return w.count == len(w.run)
}

func (w *walker) visitRun(visit func([]message) error) error {
	run := w.run[:w.count]
	w.count = 0
	if len(run) == 0 {
		return nil
	}
	return visit(run)
}

func (w *walker) walkRecords(b batch, seg *segment, visit func([]message) error) error {
	base := b.baseOffset()
	if !seg.inflated && seg.skip == 0 {
		if err := b.verify(); err != nil {
			return badBatch(base, err)
		}
	}
	if seg.void(b) {
		return nil
	}
	records := b[atRecords:]
	if seg.end > 0 {
		records = records[:seg.end]
	}
	records = records[seg.skip:]
	epoch, appendTime := b.epoch(), b.attributes()&appendTimeBit != 0
	firstTime, maxTime, lastDelta := b.int64(atFirstTime), b.int64(atMaxTime), int64(b.int32(atLastDelta))
	count := 0
	for ; len(records) > 0; count++ {
		m := &w.run[w.count]
		timeDelta, offsetDelta, rest, ok := m.parse(records)
		if !ok {
			return badBatch(base, errTruncated)
		}
		if offsetDelta < 0 || offsetDelta > lastDelta {
			return badBatch(base, errors.New("a record's offset is outside it"))
		}
		records, m.offset, m.millis = rest, base+offsetDelta, firstTime+timeDelta
		m.epoch, m.appendTime = epoch, appendTime
		if appendTime {
			m.millis = maxTime
		}
		if seg.covers(m.offset) && w.keep() {
			if err := w.visitRun(visit); err != nil {
				return err
			}
		}
	}
	if seg.skip == 0 && seg.end == 0 && count != b.count() {
		return badBatch(base, errors.New("it has another number of records than it says"))
	}
	return nil
}

// walkOld visits a message of format 0 or 1, which kafka-go decodes.
func (w *walker) walkOld(b batch, seg *segment, visit func([]message) error) (err error) {
	m := &w.run[w.count]
	if *m, err = decodeOld(b); err != nil {
		return badBatch(b.baseOffset(), err)
	}
	if seg.covers(m.offset) && w.keep() {
		return w.visitRun(visit)
	}
	return nil
}

// decodeOld returns a message as it stands, without decompressing its value.
func decodeOld(b batch) (m message, err error) {
	if err := b.verify(); err != nil {
		return m, err
	}
	// kafka-go takes a set of messages with its size in front.
	set := append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(b)), uint32(len(b))), b...)
	plain := set[4:]
	plain[atOldAttributes] = 0
	binary.BigEndian.PutUint32(plain[atOldChecksum:], crc32.ChecksumIEEE(plain[atMagic:]))
	var decoded protocol.RecordSet
	if _, err := decoded.ReadFrom(bytes.NewBuffer(set)); err != nil {
		return m, err
	}
	record, err := decoded.Records.ReadRecord()
	if err != nil {
		return m, err
	}
	m = message{offset: record.Offset, millis: noTime, epoch: noEpoch}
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
