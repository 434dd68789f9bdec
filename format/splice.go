package format

// Splicer is an [Encoder] that can take rows from a [Reader] of its own format
// without decoding all of them.
type Splicer interface {
	// Splice has the effect of writing some of r's next rows, and returns their
	// number. It takes about as much memory as a batch. If it has no faster way,
	// or r is at its end, it takes none, and the caller goes on with Read.
	Splice(r Reader) (rows int64, err error)
}
