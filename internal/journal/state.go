package journal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage"
)

// State is the content of an entry: all that a writer needs to go on. Its
// JSON form is a stored format, so a change to it needs a new [Version].
type State struct {
	ID   string    `json:"id"`
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`

	// Zone is the one that partition values are in, once a stream has written.
	Zone string `json:"zone,omitempty"`
	// Inherited is set if the table held time partitions before the journal
	// began, so that their zone cannot be assumed.
	Inherited bool `json:"inherited,omitempty"`

	// Format is the table's as of the last claim, and so that of the files of
	// pending partitions that are not registered.
	Format catalog.Format `json:"format,omitzero"`

	Claims []Claim `json:"claims,omitempty"`
	Splits []Split `json:"splits,omitempty"` // sorted by pipeline and ID
	// Families holds, by pipeline, the split families it has seen.
	Families map[string][]string `json:"families,omitempty"`
	// Watermark is the highest that the table's has been. It tells late rows.
	Watermark time.Time `json:"watermark,omitzero"`

	Actions Actions `json:"actions,omitzero"`
	// Waiting files are committed, but held back while their partition is swapped.
	Waiting []Move    `json:"waiting,omitempty"`
	Pending []Pending `json:"pending,omitempty"`
	// Dirty partitions have files that compaction has not yet looked at.
	Dirty []Dirty `json:"dirty,omitempty"`
	Swaps []Swap  `json:"swaps,omitempty"`

	// Batches are the claims of the batches that committed last. Whether a
	// claim at or below Forgotten committed can no longer be told.
	Batches   []int64 `json:"batches,omitempty"`
	Forgotten int64   `json:"forgotten,omitempty"`
}

// Claim is the right of one writer to stage and commit files.
type Claim struct {
	// ID is the sequence of the entry that made the claim.
	ID int64 `json:"id"`
	// Pipeline is empty for a batch or a compaction.
	Pipeline string `json:"pipeline,omitempty"`
	// Merges is the location whose files a compaction merges.
	Merges string `json:"merges,omitempty"`
	// Seen is when the writer last showed that it lives.
	Seen time.Time `json:"seen"`
	// Files bounds the numbers of the claim's committed files: all are below it.
	Files int64 `json:"files,omitempty"`
}

// Split is what a pipeline knows of one split, whoever reads it.
type Split struct {
	Pipeline string          `json:"pipeline"`
	ID       string          `json:"id"`
	Position source.Position `json:"position"`
	Owner    int64           `json:"owner,omitempty"` // a live claim, or zero
	// End is the split's end when it was last looked at.
	End int64 `json:"end"`
	// Moved is when Position last changed.
	Moved time.Time `json:"moved"`

	// IdleAfter is how long the split must be quiet to stop counting towards
	// the table's watermark. It is zero if the pipeline has no event time.
	IdleAfter time.Duration `json:"idleAfter,omitempty"`
	Watermark time.Time     `json:"watermark,omitzero"`
	// IdleUntil vouches for the split's idleness to writers that read other
	// sources, and so cannot check it.
	IdleUntil time.Time `json:"idleUntil,omitzero"`
}

// Actions are an entry's effects on the table's files. Each can be repeated.
// Those that belong to one directory happen in the order of the fields.
type Actions struct {
	// Clear is removed first, so that an overwrite never shows old and new rows.
	Clear   []Removal `json:"clear,omitempty"`
	Publish []Move    `json:"publish,omitempty"`
	// Remove is removed last, so that a merge never misses rows.
	Remove []Removal `json:"remove,omitempty"`
}

// Len returns the number of actions.
func (a Actions) Len() int { return len(a.Clear) + len(a.Publish) + len(a.Remove) }

// IsZero reports whether there are no actions.
func (a Actions) IsZero() bool { return a.Len() == 0 }

// Touch reports whether an action changes the files of a directory.
func (a Actions) Touch(dir string) bool {
	return slices.ContainsFunc(a.Publish, func(m Move) bool { return storage.Same(m.dir(), dir) }) ||
		slices.ContainsFunc(slices.Concat(a.Clear, a.Remove), func(r Removal) bool { return storage.Same(r.dir(), dir) })
}

// Move publishes a file.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Claim is the one whose staging directory holds From, if any.
	Claim int64 `json:"claim,omitempty"`
	// Partition is the name of the partition that gains rows by the move.
	Partition string `json:"partition,omitempty"`
	// For is the directory that the move belongs to, if that is not To's.
	For string `json:"for,omitempty"`
}

func (m Move) dir() string { return cmp.Or(m.For, storage.Dir(m.To)) }

// Removal removes a file, unless another has taken its name. With no ModTime
// it removes whatever is there.
type Removal struct {
	Location string    `json:"location"`
	Size     int64     `json:"size,omitempty"`
	ModTime  time.Time `json:"modTime,omitzero"`
	// For is the directory that the removal belongs to, if that is not Location's.
	For string `json:"for,omitempty"`
}

func (r Removal) dir() string { return cmp.Or(r.For, storage.Dir(r.Location)) }

// Clone returns a copy that shares nothing that a decision changes.
func (s *State) Clone() *State {
	c := *s
	c.Claims, c.Splits, c.Families = slices.Clone(s.Claims), slices.Clone(s.Splits), maps.Clone(s.Families)
	c.Actions = Actions{slices.Clone(s.Actions.Clear), slices.Clone(s.Actions.Publish), slices.Clone(s.Actions.Remove)}
	c.Waiting, c.Pending, c.Batches = slices.Clone(s.Waiting), slices.Clone(s.Pending), slices.Clone(s.Batches)
	c.Dirty, c.Swaps = slices.Clone(s.Dirty), slices.Clone(s.Swaps)
	return &c
}

// Unpublished returns the files that are committed but not yet visible.
func (s *State) Unpublished() []Move { return slices.Concat(s.Actions.Publish, s.Waiting) }

// Held returns the partitions that have unpublished files.
func (s *State) Held() map[string]bool {
	held := map[string]bool{}
	for _, m := range s.Unpublished() {
		held[m.Partition] = true
	}
	return held
}
