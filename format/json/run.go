package json

import (
	"context"
	"sync"

	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/format/internal/decoding"
)

// A run of messages is read a key at a time: the first of every message, then
// the second. What kind of value comes, and where it goes, is then decided once
// for the run, and the rest is a short loop in which no step waits for the last.

// maxRest is the most runs that are not tried, after many have failed.
const maxRest = 64

// runDecoder is a decoder that also takes runs.
type runDecoder struct {
	*decoder
	order keyOrder

	learning int // messages of a failed run that are still to come, one by one
	failures int // doubled by a run that fails, and halved by one that does not
	resting  int // runs still to be refused
}

// run is a copy of some messages, each with a sentinel. Its positions have 16
// bits, so none can lie outside its text, and the loops need no bounds checks.
type run struct {
	text  [maxRunBytes + decoding.Padding]byte
	count int
	at    [format.MaxRun]uint16 // how far each message has been read
	end   [format.MaxRun]uint16 // its sentinel
}

const maxRunBytes = 1 << 16

// messageSet has a bit for each message of a run.
type messageSet uint64

func (s messageSet) has(i int) bool { return s>>(i&63)&1 != 0 }

var runs = sync.Pool{New: func() any { return new(run) }}

func (r *run) word(at uint16) uint64 { return load(r.text[:], int(at)) }

// Decode implements format.Decoder.
func (d *runDecoder) Decode(ctx context.Context, msg []byte) (int, error) {
	rows, err := d.decoder.Decode(ctx, msg)
	if d.learning > 0 {
		d.learning--
		d.order.learn(d.root)
	}
	return rows, err
}

// DecodeRun implements format.RunDecoder.
func (d *runDecoder) DecodeRun(msgs [][]byte) bool {
	if d.resting > 0 {
		d.resting--
		return false
	}
	size := len(msgs)
	for _, msg := range msgs {
		size += len(msg)
	}
	if size > maxRunBytes-decoding.Padding || len(msgs) > format.MaxRun || !d.BeginRun(size) {
		return false
	}
	r := runs.Get().(*run)
	defer runs.Put(r)
	if r.load(msgs) && d.read(r, size) {
		d.EndRun(len(msgs))
		d.failures /= 2
		return true
	}
	d.UndoRun()
	d.learning = len(msgs)
	d.resting = d.failures / 4 // none after a failure or two
	d.failures = min(2*d.failures+1, 4*maxRest)
	return false
}

// load copies messages. Each is then at its first byte.
func (r *run) load(msgs [][]byte) bool {
	var at uint16
	for i, msg := range msgs {
		if len(msg) == 0 || msg[0] != '{' {
			return false
		}
		end := at + uint16(copy(r.text[at:], msg))
		r.text[end] = sentinel
		r.at[i], r.end[i] = at, end
		at = end + 1
	}
	r.count = len(msgs)
	return true
}

// read reports whether every message is one sound object, with its keys in the usual order.
func (d *runDecoder) read(r *run, size int) bool {
	defer func(alone []byte) { d.buf = alone }(d.buf)
	d.buf, d.err = r.text[:size+decoding.Padding], nil
	// A row that might fill no column needs a closer look.
	if filled, ok := d.readObjects(r, &d.order, 0); !ok || !filled {
		return false
	}
	for i, at := range r.at[:r.count] {
		if at != r.end[i] && d.blanks(int(at)) != int(r.end[i]) {
			return false
		}
	}
	return true
}
