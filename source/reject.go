package source

import (
	"fmt"
	"time"

	"github.com/hivepipe/hivepipe/format"
)

// Record is a message as the source received it. It owns its bytes.
type Record struct {
	Offset  int64     `json:"offset"`
	Key     []byte    `json:"key,omitempty"`
	Value   []byte    `json:"value,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Headers []Header  `json:"headers,omitempty"`
}

// Header is a header of a [Record].
type Header struct {
	Key   string `json:"key"`
	Value []byte `json:"value"`
}

// Reject is a record at fault. As an error it stops a pipeline that has no
// dead letters.
type Reject struct {
	// Place names the split for people, such as "topic clicks partition 3".
	Place  string
	Record Record
	Cause  *format.RecordError
}

func (r *Reject) Error() string {
	return fmt.Sprintf("%s offset %d: %v", r.Place, r.Record.Offset, r.Cause)
}

// Unwrap returns the cause.
func (r *Reject) Unwrap() error { return r.Cause }
