package json

import (
	"errors"
	"fmt"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format/internal/decoding"
	"github.com/hivepipe/hivepipe/internal/column"
	"github.com/hivepipe/hivepipe/internal/literal"
)

var (
	errMissing  = errors.New("the key is missing, and fail-on-missing-field is set")
	errNotPairs = errors.New("it is not an object, nor an array of [key, value]")
	errKeyTwice = errors.New("it has a key twice")
	errUnion    = errors.New(`a union is an object whose one key is its tag, such as {"0":1}`)
)

// object reads the object at i into a row of o's fields.
func (d *decoder) object(o *object, i, row int) int {
	buf, previous := d.buf, &o.start
	o.last = previous // in case it is malformed
	for i++; ; i++ {
		k := previous.next
		if k.lead.startsAt(buf, i) && k.lead.goesOnAt(buf, i) {
			i += len(k.lead.text)
		} else {
			if previous == &o.start && buf[d.blanks(i)] == '}' {
				i = d.blanks(i)
				break
			}
			if k, i = d.lookUp(o, i); k == nil {
				return i
			}
			previous.next = k
		}
		previous = k

		if n := k.field; n != nil && (n.b.Len() == row || d.makeWay(n, k, row)) {
			n.fit, n.mark = k.fit, d.Mark()
			i = d.value(n, i)
		} else if d.Count(k.unknown) {
			i = d.inspect(o, k, i)
		} else {
			i = d.skip(i, 1)
		}

		if buf[i] == ',' {
			continue
		}
		if i = d.blanks(i); buf[i] == '}' {
			break
		} else if buf[i] != ',' {
			return d.fail(i, "a comma or }")
		}
	}
	o.last = previous
	if o.required {
		d.require(o, row)
	}
	return i + 1
}

// makeWay brings a field to row, from which it is behind or, if the object
// has already set it, ahead. It reports whether k is to set it.
func (d *decoder) makeWay(n *node, k *key, row int) bool {
	if n.b.Len() < row {
		n.b.Pad(row)
		return true
	}
	if min(n.fit, k.fit) == respelled {
		d.Collide(n.b)
	}
	if n.fit > k.fit {
		return false
	}
	d.Retract(n.b, row, n.mark)
	return true
}

func (d *decoder) require(o *object, row int) {
	for _, n := range o.fields {
		if n.b.Len() <= row {
			n.b.Pad(row)
			d.Fault(n.b, nil, errMissing)
		}
	}
}

func (d *decoder) array(n *node, i int) int {
	i, more := d.open(i, ']')
	for more {
		if i = d.value(n.element, i); d.buf[i] == ',' {
			i++
		} else {
			i, more = d.next(i, ']')
		}
	}
	n.b.EndList()
	return i
}

func (d *decoder) union(n *node, start int) int {
	row, mark := n.b.Len(), d.Mark()
	end := d.object(n.object, start, row)
	tag, given := 0, 0
	for i, alternative := range n.object.fields {
		if alternative.b.Len() > row {
			tag, given = i, given+1
		}
	}
	if given != 1 {
		d.Retract(n.b, row, mark)
		d.Fault(n.b, d.buf[start:end], errUnion)
		return end
	}
	n.b.Children[0].Pad(row)
	n.b.Children[0].AppendInt8(int8(tag))
	n.b.EndStruct()
	return end
}

// entries reads the object at start into a map, but for the entries that are
// superseded. If it finds a key twice, it starts again knowing which those are.
func (d *decoder) entries(n *node, start int, superseded []bool) int {
	keys := n.b.Children[0]
	first, mark := keys.Len(), d.Mark()
	var sieve decoding.Sieve
	i, more := d.open(start, '}')
	for entry := 0; more; entry++ {
		if d.buf[i] != '"' {
			return d.fail(i, wantKey)
		}
		if superseded != nil && superseded[entry] {
			i, more = d.next(d.skip(d.colon(d.skip(i, 1)), 1), '}')
			continue
		}
		if end := plainEnd(d.buf, i+1); d.buf[end] == '"' && keys.Type().Kind == catalog.String {
			keys.AppendPrefix(d.buf[i+1:], end-i-1)
			sieve.Add(d.buf[i+1 : end])
			i = end + 1
		} else {
			var err error
			if i, err = d.mapKey(keys, i); err != nil { // a key cannot be NULL, so the map is
				d.Retract(n.b, n.b.Len(), mark)
				d.Fault(n.b, nil, err)
				return d.skip(start, 1)
			}
			sieve.Add(keys.Bytes(keys.Len() - 1))
		}
		if d.buf[i] == ':' {
			i++
		} else {
			i = d.colon(i)
		}
		i, more = d.next(d.value(n.element, i), '}')
	}
	if sieve.Suspect && d.err == nil {
		if superseded = d.keys.Superseded(keys, first); superseded != nil {
			d.Retract(n.b, n.b.Len(), mark)
			return d.entries(n, start, superseded)
		}
	}
	n.b.EndList()
	return i
}

// pairs reads a map that is sent as an array of [key, value], as Connect sends
// one whose keys are not strings, and as PHP sends an empty one.
func (d *decoder) pairs(n *node, start int) int {
	keys, mark := n.b.Children[0], d.Mark()
	first := keys.Len()
	var err error
	i, more := d.open(start, ']')
	for more && err == nil {
		if i, err = d.pair(n, i); err == nil {
			i, more = d.next(i, ']')
		}
	}
	if err == nil && keys.Len()-first > 1 && d.keys.Superseded(keys, first) != nil {
		err = errKeyTwice
	}
	if err != nil {
		d.Retract(n.b, n.b.Len(), mark)
		d.Fault(n.b, nil, err)
		return d.skip(start, 1)
	}
	n.b.EndList()
	return i
}

func (d *decoder) pair(n *node, i int) (end int, err error) {
	if d.buf[i] != '[' {
		return i, errNotPairs
	}
	i, more := d.open(i, ']')
	if c := d.buf[i]; !more || c == 'n' || c == '[' || c == '{' {
		return i, errNotPairs
	}
	if i, err = d.mapKey(n.b.Children[0], i); err != nil {
		return i, err
	}
	if i, more = d.next(i, ']'); !more {
		return i, errNotPairs
	}
	if i, more = d.next(d.value(n.element, i), ']'); more {
		return i, errNotPairs
	}
	return i, nil
}

func (d *decoder) mapKey(keys *column.Builder, i int) (int, error) {
	var (
		text []byte
		end  int
	)
	if d.buf[i] == '"' {
		text, end = d.text(i)
	} else {
		end = d.skip(i, 1)
		text = d.buf[i:end]
	}
	if err := d.Required(keys, -1, text); err != nil {
		return end, fmt.Errorf("the key %w", literal.Describe(text, *keys.Type(), err))
	}
	return end, nil
}
