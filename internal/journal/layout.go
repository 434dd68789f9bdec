package journal

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/hivepipe/hivepipe/internal/hivepath"
	"github.com/hivepipe/hivepipe/storage"
)

// Layout names what hivepipe keeps under the table location that it is.
type Layout string

// Root returns the directory that holds everything but the witness.
func (l Layout) Root() string { return storage.Join(string(l), rootName) }

// Journal returns the directory of the entries.
func (l Layout) Journal() string { return storage.Join(l.Root(), "journal") }

// Witness returns the file that shows how far the journal has come. It lies
// outside Root so that restoring an old copy of that does not restore it too.
func (l Layout) Witness() string { return storage.Join(string(l), ".hivepipe-head") }

// Staging returns the directory that holds a directory for each claim.
func (l Layout) Staging() string { return storage.Join(l.Root(), "staging") }

// Staged returns where a claim stages its nth file. The name has no extension,
// so that tools that search by one pass it over.
func (l Layout) Staged(claim, n int64) string {
	return storage.Join(l.Staging(), strconv.FormatInt(claim, 10), strconv.FormatInt(n, 10))
}

// DeadLetters returns the directory that holds one for each pipeline.
func (l Layout) DeadLetters() string { return storage.Join(l.Root(), "dead-letters") }

// DeadLettersOf returns the directory of a pipeline's dead letters.
func (l Layout) DeadLettersOf(pipeline string) string {
	return storage.Join(l.DeadLetters(), "pipeline="+hivepath.Escape(pipeline))
}

const (
	rootName  = "_hivepipe"
	entryFile = "entry.json"
)

func (l *Log) entryDir(seq int64) string { return fmt.Sprintf("%s/%020d", l.dir, seq) }

// Name identifies a file that hivepipe wrote. No two files ever have the same.
type Name struct {
	Journal string
	Claim   int64
	Number  int64
	// Merged is set if the file holds the rows of others, and has a [Manifest].
	Merged bool
}

// String returns the file's name without its extension.
func (n Name) String() string {
	kind := "part"
	if n.Merged {
		kind = "merged"
	}
	return fmt.Sprintf("%s-%s-%d-%d", kind, n.Journal, n.Claim, n.Number)
}

var fileName = regexp.MustCompile(`^(part|merged)-([0-9a-f]{16})-(\d{1,18})-(\d{1,18})(\.|$)`)

// ParseName reads a file's name, and reports whether hivepipe gave it.
func ParseName(name string) (Name, bool) {
	m := fileName.FindStringSubmatch(name)
	if m == nil {
		return Name{}, false
	}
	claim, _ := strconv.ParseInt(m[3], 10, 64)
	number, _ := strconv.ParseInt(m[4], 10, 64)
	return Name{Journal: m[2], Claim: claim, Number: number, Merged: m[1] == "merged"}, true
}

// Visible lists what Hive's readers see in a directory.
func Visible(ctx context.Context, fsys storage.FS, dir string) ([]storage.Info, error) {
	infos, err := fsys.List(ctx, dir)
	return slices.DeleteFunc(infos, storage.Info.Hidden), err
}

// Side returns the directory to which a swap points its partition.
func (l Layout) Side(swap int64) string { return storage.Join(l.Sides(), strconv.FormatInt(swap, 10)) }

// Sides returns the directory that holds the side directories.
func (l Layout) Sides() string { return storage.Join(l.Root(), "swaps") }

// Manifest returns the file that says what a merged file was made of.
func (l Layout) Manifest(merged Name) string {
	return storage.Join(l.Root(), "merges", merged.String()+".json")
}
