package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/hivepipe/hivepipe/internal/column"
)

// maxJoined bounds the bytes that one batch may grow to by its matches.
const maxJoined = 1 << 30

// cachedRows is the size of a table that is likely to stay in cache.
const cachedRows = 2048

var errFanOut = fmt.Errorf("lookup join: one batch has so many matches that it would exceed %d MiB; are the table's keys as distinct as they should be?", maxJoined>>20)

// probe is the scratch space of one Apply.
//
// A large table is not in cache, and a lookup is a chain of dependent reads:
// slot, key, then columns. So each link is done for a whole chunk of rows in a
// loop of its own, where the processor can wait for many misses at once.
type probe struct {
	*join
	keys *program
	// The keys of the chunk, and those of its candidates in the table.
	wanted, found []*vector
	hashes, slots []uint64
	present       []int32
	unsettled     []int32
	// Pairs whose hashes agree: a row of the chunk, and one of the table.
	chunkRows, tableRows []int32
	// The pairs that match, by row of the batch. A table row of -1 is none.
	left, right []int32
	passed      []int32
	codes       []int32           // of the table rows that are being read
	builders    []*column.Builder // of the table's columns

	starts  [chunkRows]int32
	touched byte // keeps the compiler from dropping the reads of touch

	version *lookupTable
	most    int // pairs
}

func (j *join) newProbe() *probe {
	keys, _ := compile(j.in, j.env, j.plan.inputKeys...) // the plan has checked them
	p := &probe{
		join: j, keys: keys, wanted: make([]*vector, len(keys.outputs)),
		hashes: make([]uint64, chunkRows), slots: make([]uint64, chunkRows),
	}
	for _, key := range keys.outputs {
		p.found = append(p.found, newVector(key.typ, chunkRows))
	}
	for _, c := range j.plan.shownSchema {
		p.builders = append(p.builders, column.NewBuilder(j.env.Allocator, c.Type))
	}
	return p
}

func (j *join) Apply(_ context.Context, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	p := j.probes.Get().(*probe)
	defer j.probes.Put(p)
	defer func() { p.version = nil }()
	if p.version = j.table.Load(); p.version == nil {
		return nil, errors.New("lookup join: it is closed")
	}
	n := int(batch.NumRows())
	p.left, p.right, p.keys.frame.haveNow = p.left[:0], p.right[:0], false
	p.most = n + int(maxJoined/(column.Size(batch)/int64(max(n, 1))+p.version.rowSize+8))
	if err := p.keys.eachChunk(batch.Columns(), n, p.matchChunk); err != nil {
		return nil, blame("", err)
	}
	if j.Left {
		p.addUnmatched(n)
	}
	return p.gather(batch)
}

func (p *probe) matchChunk(f *frame, rows []int32) (err error) {
	for k, key := range p.keys.outputs {
		if p.wanted[k], err = key.eval(f, rows); err != nil {
			return err
		}
	}
	t := p.version
	p.present = t.hash(p.hashes, p.present, p.wanted, rows)
	p.findSlots()
	slots := p.slots
	p.chunkRows, p.tableRows = p.chunkRows[:0], p.tableRows[:0]
	if t.next == nil {
		p.pairSingly()
		return p.confirm(f)
	}
	for _, i := range p.present {
		if row := uint32(slots[i]); row != 0 {
			slots[i] = uint64(t.next[row-1])<<32 | uint64(row)
		}
	}
	for _, i := range p.present {
		for row, next := int32(slots[i]), int32(slots[i]>>32); row != 0; {
			if len(p.chunkRows) == chunkRows {
				if err := p.confirm(f); err != nil {
					return err
				}
			}
			p.chunkRows, p.tableRows = append(p.chunkRows, i), append(p.tableRows, row-1)
			if row = next; row != 0 {
				next = t.next[row-1]
			}
		}
	}
	return p.confirm(f)
}

// findSlots sets slots to what [lookupTable.slot] finds for each present row.
// All take a step together, as which of them collide cannot be predicted.
func (p *probe) findSlots() {
	table, hashes, slots := p.version.slots, p.hashes, p.slots
	p.unsettled = append(p.unsettled[:0], p.present...)
	for rows, step := p.unsettled, uint64(0); len(rows) > 0; step++ {
		for _, i := range rows {
			slots[i] = table[(hashes[i]+step)&uint64(len(table)-1)]
		}
		kept := 0
		for _, i := range rows {
			rows[kept] = i
			// Both factors have 32 bits: the slot is taken, and by another hash.
			if slot := slots[i]; uint64(uint32(slot))*((slot^hashes[i])>>32) != 0 {
				kept++
			}
		}
		rows = rows[:kept]
	}
}

// pairSingly makes the candidates when no slot has two rows.
func (p *probe) pairSingly() {
	n, slots, kept := len(p.present), p.slots, 0
	rows, tableRows := slices.Grow(p.chunkRows, n)[:n], slices.Grow(p.tableRows, n)[:n]
	for _, i := range p.present {
		row := int32(slots[i])
		rows[kept], tableRows[kept] = i, row-1
		if row != 0 {
			kept++
		}
	}
	p.chunkRows, p.tableRows = rows[:kept], tableRows[:kept]
}

// confirm moves the candidates whose keys are equal, and that meet the rest of
// the condition, to the matches.
func (p *probe) confirm(f *frame) error {
	rows, tableRows := p.chunkRows, p.tableRows
	p.chunkRows, p.tableRows = rows[:0], tableRows[:0]
	for k, key := range p.version.keys {
		if len(rows) == 0 {
			return nil
		}
		found := p.found[k]
		p.touch(key, tableRows)
		found.load(everyRow[:len(rows)], key, 0, tableRows)
		p.passed = found.cells.agreeing(p.passed[:0], p.wanted[k].cells, rows)
		rows, tableRows = keepOnly(rows, p.passed), keepOnly(tableRows, p.passed)
	}
	for k := range rows {
		rows[k] += int32(f.start)
	}
	if p.plan.rest != nil && len(rows) > 0 {
		if err := p.checkRest(f.columns, rows, tableRows); err != nil {
			return err
		}
		rows, tableRows = keepOnly(rows, p.passed), keepOnly(tableRows, p.passed)
	}
	if p.left, p.right = append(p.left, rows...), append(p.right, tableRows...); len(p.left) > p.most {
		return errFanOut
	}
	return nil
}

// keepOnly returns the rows at those ascending places, in place.
func keepOnly(rows, places []int32) []int32 {
	if len(places) < len(rows) {
		for k, at := range places {
			rows[k] = rows[at]
		}
	}
	return rows[:len(places)]
}

// checkRest sets passed to the places of the pairs that meet the rest of the condition.
func (p *probe) checkRest(input []arrow.Array, rows, tableRows []int32) (err error) {
	var columns []arrow.Array
	defer func() { releaseAll(columns) }()
	defer catchOverflow(&err)
	p.readCodes(tableRows)
	for _, i := range p.plan.restColumns {
		if t := p.plan.out[i].Type; i < len(input) {
			columns = append(columns, column.Take(p.env.Allocator, t, input[i], rows))
		} else {
			k := i - len(input)
			columns = append(columns, column.Take(p.env.Allocator, t, p.version.columns[k], p.places(k, tableRows)))
		}
	}
	rest := p.plan.rest.get()
	defer p.plan.rest.put(rest)
	p.passed, err = rest.matching(p.passed[:0], columns, len(rows))
	return err
}

// addUnmatched gives each of the n rows that has no pair one with no table row.
func (p *probe) addUnmatched(n int) {
	matches, missing := len(p.left), n
	for k, i := range p.left {
		if k == 0 || i != p.left[k-1] {
			missing--
		}
	}
	p.left, p.right = slices.Grow(p.left, missing)[:matches+missing], slices.Grow(p.right, missing)[:matches+missing]
	// Spread the pairs out from the back, until no gap is left to fill.
	from, to := matches-1, len(p.left)-1
	for i := int32(n - 1); to > from; i-- {
		if from < 0 || p.left[from] != i {
			p.left[to], p.right[to] = i, -1
			to--
			continue
		}
		for ; from >= 0 && p.left[from] == i; from, to = from-1, to-1 {
			p.left[to], p.right[to] = i, p.right[from]
		}
	}
}

func (p *probe) gather(batch arrow.RecordBatch) (result arrow.RecordBatch, err error) {
	var columns []arrow.Array
	defer func() { releaseAll(columns) }()
	defer catchOverflow(&err)
	oneEach := len(p.left) == int(batch.NumRows())
	for k := 0; oneEach && k < len(p.left); k++ {
		oneEach = p.left[k] == int32(k)
	}
	if oneEach {
		columns = retained(batch.Columns())
	} else {
		take(&columns, p.env.Allocator, p.in, batch.Columns(), p.left)
	}
	p.readCodes(p.right)
	for k, b := range p.builders {
		columns = append(columns, p.gatherColumn(b, p.version.columns[k], p.places(k, p.right)))
	}
	return newRecord(p.plan.arrow, retained(columns), len(p.left)), nil
}

// readCodes sets codes to those of some table rows.
func (p *probe) readCodes(rows []int32) {
	all := p.version.codes
	if all == nil {
		return
	}
	codes := append(p.codes[:0], rows...)
	for k, row := range codes {
		if row >= 0 {
			codes[k] = int32(all[row])
		}
	}
	p.codes = codes
}

// places returns where column k has the rows last given to readCodes.
func (p *probe) places(k int, rows []int32) []int32 {
	if p.version.codes != nil && p.version.coded[k] {
		return p.codes
	}
	return rows
}

func (p *probe) gatherColumn(b *column.Builder, arr arrow.Array, places []int32) arrow.Array {
	defer b.Release()
	b.Reserve(len(places))
	for rows := range slices.Chunk(places, chunkRows/2) {
		p.touch(arr, rows)
		b.AppendIndices(arr, rows)
	}
	return b.NewArray()
}

// touch brings rows of a text or binary array into cache. Comparing or copying
// them takes too many instructions for the misses of several rows to overlap.
func (p *probe) touch(arr arrow.Array, rows []int32) {
	if _, ok := arr.(array.BinaryLike); !ok || arr.Len() < cachedRows || dataOf(arr) == "" {
		return
	}
	offsets, data, starts := offsetsOf(arr), dataOf(arr), p.starts[:len(rows)]
	for k, row := range rows {
		starts[k] = offsets[max(row, 0)]
	}
	var sum byte
	for _, at := range starts {
		sum += data[min(int(at), len(data)-1)] + data[min(int(at)+31, len(data)-1)] // it may reach into the next line
	}
	p.touched = sum
}

// catchOverflow is deferred where a few large values may be repeated past what an array holds.
func catchOverflow(err *error) {
	if r := recover(); r == any(column.ErrOverflow) {
		*err = errFanOut
	} else if r != nil {
		panic(r)
	}
}
