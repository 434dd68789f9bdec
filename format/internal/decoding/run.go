package decoding

// A run is several messages that are decoded as if they were one. If any is at
// fault, all are decoded again one by one, so a run must leave no trace.

// beforeRun is what [Rows.Undo] would not restore.
type beforeRun struct {
	bytes             int
	counts            []int64
	unnamed, declared int64
}

// BeginRun starts a run of so many bytes, if the batch has room. It is not for Rows that Inspects.
func (r *Rows) BeginRun(bytes int) bool {
	if r.bytes+bytes > maxBatch {
		return false
	}
	u, before := &r.unknown, &r.beforeRun
	*before = beforeRun{r.bytes, before.counts[:0], u.unnamed.n, u.declared.n}
	for _, c := range u.counters {
		before.counts = append(before.counts, c.n)
	}
	r.bytes += bytes
	return true
}

// Faulty reports whether the message or run under way cannot be stored as it is.
func (r *Rows) Faulty() bool { return len(r.faults) > 0 || r.unknown.refusal != nil }

// EndRun ends a run that is not faulty, and gave n rows that each filled a column.
func (r *Rows) EndRun(n int) {
	r.rows += n
	r.unknown.declaredBefore = r.unknown.declared.n
}

// UndoRun drops whatever the run has added or counted.
func (r *Rows) UndoRun() {
	r.Undo()
	u, before := &r.unknown, &r.beforeRun
	r.bytes, u.unnamed.n, u.declared.n = before.bytes, before.unnamed, before.declared
	for i, c := range u.counters {
		c.n = 0
		if i < len(before.counts) {
			c.n = before.counts[i]
		}
	}
}
