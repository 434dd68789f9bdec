package json

import (
	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/column"
)

// readUsual reads a value, lead bytes on, from each of some places in a run, and
// moves that place past it. It takes only short and plain spellings of the
// commonest types. It stops at any other, and returns how many it has read.
func (d *runDecoder) readUsual(n *node, r *run, places []uint16, lead uint16) (done int) {
	switch b := n.b; n.kind {
	case catalog.String:
		done = r.strings(places, lead, b.Spare(0), b.SpareEnds(len(places)), b.Used())
	case catalog.BigInt:
		done = integers(r, places, lead, column.Spare[int64](b, len(places)))
	case catalog.Int:
		done = integers(r, places, lead, column.Spare[int32](b, len(places)))
	case catalog.Double:
		done = r.doubles(places, lead, column.Spare[float64](b, len(places)))
	case catalog.Timestamp, catalog.Instant:
		done = d.timestamps(n, r, places, lead, column.Spare[catalog.DateTime](b, len(places)))
	default:
		return 0
	}
	n.b.EndSpare(done)
	return done
}

// strings copies ASCII with no escapes to room, and notes where each ends, counting from base.
func (r *run) strings(places []uint16, lead uint16, room []byte, ends []int32, base int) int {
	ends = ends[:len(places)]
	used := 0
	for i, at := range places {
		at += lead
		if r.text[at] != '"' {
			return i
		}
		at++
		// Two words at a time, so that most strings take one turn, and no branch depends on their length.
		limit := min(used+longString, len(room)-16)
		for plain := 16; plain == 16; {
			if used > limit {
				return i
			}
			words := (*[16]byte)(r.text[at:])
			*(*[16]byte)(room[used : used+16 : used+16]) = *words
			plain = firstMarked(stops(load(words[:], 0)))
			plain += firstMarked(stops(load(words[:], 8))) & -(plain >> 3) // only if the first is all plain
			at += uint16(plain)
			used += plain
		}
		if r.text[at] != '"' {
			return i
		}
		places[i], ends[i] = at+1, int32(base+used)
	}
	return len(places)
}

// endsNumber reports whether c is what usually follows a member's number.
func endsNumber(c byte) bool { return c == ',' || c == '}' }

// integers reads those of up to 16 digits.
func integers[T int32 | int64](r *run, places []uint16, lead uint16, out []T) int {
	out = out[:len(places)]
	for i, at := range places {
		at += lead
		negative := r.text[at] == '-'
		if negative {
			at++
		}
		w := digitValues(r.word(at))
		n := countDigits(w)
		if !startsNumber(w, n) {
			return i
		}
		v := int64(joinDigits(w, n))
		at += uint16(n)
		if isDigit(r.text[at]) {
			w = digitValues(r.word(at))
			n = countDigits(w)
			v = v*int64(powersOfTen[n]) + int64(joinDigits(w, n))
			at += uint16(n)
		}
		if negative {
			v = -v
		}
		if !endsNumber(r.text[at]) || int64(T(v)) != v {
			return i
		}
		places[i], out[i] = at, T(v)
	}
	return len(places)
}

// doubles reads those with up to 7 digits before the point, and 8 after it.
func (r *run) doubles(places []uint16, lead uint16, out []float64) int {
	out = out[:len(places)]
	for i, at := range places {
		at += lead
		divisor := 1.0
		if r.text[at] == '-' {
			divisor = -1
			at++
		}
		w := digitValues(r.word(at))
		n := countDigits(w)
		if !startsNumber(w, n) || n == 8 {
			return i
		}
		v := joinDigits(w, n)
		at += uint16(n)
		if r.text[at] == '.' {
			w = digitValues(r.word(at + 1))
			n = countDigits(w)
			if n == 0 {
				return i
			}
			v = v*powersOfTen[n] + joinDigits(w, n)
			at += 1 + uint16(n)
			divisor *= float64(int64(powersOfTen[n]))
		}
		if !endsNumber(r.text[at]) {
			return i
		}
		places[i], out[i] = at, float64(int64(v))/divisor // both are exact, so it rounds once
	}
	return len(places)
}

// timestamps reads those that literal.Parser.TimestampPrefix does.
func (d *runDecoder) timestamps(n *node, r *run, places []uint16, lead uint16, out []catalog.DateTime) (done int) {
	parser, allZoned := d.Parser.For(n.kind), true
	out = out[:len(places)]
	for ; done < len(places); done++ {
		at := places[done] + lead
		v, size, zoned := parser.TimestampPrefix(r.text[at+1:])
		end := at + 1 + uint16(size)
		if r.text[at] != '"' || size == 0 || r.text[end] != '"' || !zoned && n.kind == catalog.Instant {
			break
		}
		places[done], out[done] = end+1, v
		allZoned = allZoned && zoned
	}
	if !allZoned {
		d.WallClock(n.column)
	}
	return done
}
