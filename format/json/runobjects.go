package json

import "math/bits"

// readObjects reads the object that each message is at, but for those that
// are in without. filled says that some field is in all of them.
func (d *runDecoder) readObjects(r *run, order *keyOrder, without messageSet) (filled, ok bool) {
	// Each brace becomes a comma, so that the first member is like the others.
	for i, at := range r.at[:r.count] {
		switch {
		case without.has(i):
		case r.text[at+1] == '}':
			r.at[i]++
		default:
			r.text[at] = ','
		}
	}
	for i := range order.members {
		m := &order.members[i]
		absent := without | r.lacking(m.lead)
		if m.fields == nil {
			d.readMember(r, m, absent)
		} else if !d.readStructs(r, m, absent) {
			return false, false
		}
		if d.err != nil || d.Faulty() {
			return false, false
		}
		filled = filled || absent == 0 && m.key.field != nil
	}
	for i, at := range r.at[:r.count] {
		if without.has(i) {
			continue
		}
		if r.text[at] != '}' {
			at = uint16(d.blanks(int(at)))
		}
		if r.text[at] != '}' {
			return false, false
		}
		r.at[i] = at + 1
	}
	return filled, true
}

// readStructs is readMember for a struct, whose values must be objects or null.
func (d *runDecoder) readStructs(r *run, m *member, absent messageSet) bool {
	var nulls messageSet
	for i := range r.count {
		if absent.has(i) {
			continue
		}
		r.at[i] += uint16(len(m.lead))
		switch at := int(r.at[i]); {
		case d.buf[at] == '{':
		case d.word(at, "null"):
			r.at[i] += uint16(len("null"))
			nulls |= 1 << i
		default:
			return false
		}
	}
	if _, ok := d.readObjects(r, m.fields, absent|nulls); !ok {
		return false
	}
	b := m.key.field.b
	for i := range r.count {
		if nulls.has(i) {
			b.Pad(d.Len() + i + 1)
		} else if !absent.has(i) {
			b.Pad(d.Len() + i)
			b.EndStruct()
		}
	}
	return true
}

// lacking returns the messages that do not go on with lead, which has room for two words after it.
func (r *run) lacking(lead []byte) (absent messageSet) {
	for offset := 0; offset < len(lead); offset += 16 {
		var want pattern
		want.setWords(lead[:cap(lead)], offset, len(lead)-offset)
		for i, at := range r.at[:r.count] {
			if !want.startsAt(r.text[:], int(at+uint16(offset))) {
				absent |= 1 << (i & 63)
			}
		}
	}
	return absent
}

// readMember reads a member of the messages that have it.
func (d *runDecoder) readMember(r *run, m *member, absent messageSet) {
	n, lead := m.key.field, uint16(len(m.lead))
	unusual := 0
	for i := 0; i < r.count && d.err == nil; i++ {
		present := min(bits.TrailingZeros64(uint64(absent>>i)), r.count-i)
		if present == 0 {
			continue
		}
		if n != nil {
			n.b.Pad(d.Len() + i)
		}
		// Where the usual spelling is the exception, it is not worth trying.
		if n != nil && unusual <= 2+i/2 {
			done := d.readUsual(n, r, r.at[i:i+present], lead)
			i += done
			if done == present {
				continue // the next lacks it, or there is none
			}
			unusual++
		}
		d.end = int(r.end[i])
		if at := int(r.at[i] + lead); n != nil {
			r.at[i] = uint16(d.value(n, at))
		} else {
			d.Count(m.key.unknown)
			r.at[i] = uint16(d.skip(at, 1))
		}
	}
}
