package commit

import (
	"errors"
	"io/fs"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/internal/journal"
	"github.com/hivepipe/hivepipe/internal/retry"
	"github.com/hivepipe/hivepipe/source"
	"github.com/hivepipe/hivepipe/storage"
)

// Errors that each stand for one decision of the caller.
var (
	// ErrFenced means that another writer has taken over. Nothing was committed.
	ErrFenced = journal.ErrFenced
	// ErrUnknown means that the commit may have happened. The next claim tells
	// a pipeline where it stands, and a batch can call Commit again.
	ErrUnknown = journal.ErrUnknown
	// ErrDamaged means that the journal is damaged, too new, gone or replaced.
	// No retry mends that; the error says what does.
	ErrDamaged = journal.ErrDamaged
	// ErrTableChanged means that the table's columns or format were altered.
	// Nothing was committed: open the table again and reread.
	ErrTableChanged = errors.New("the table was altered")
)

// Transient reports whether trying again later may mend err.
func Transient(err error) bool {
	if errors.Is(err, ErrDamaged) {
		return false
	}
	if _, ok := errors.AsType[*storage.Error](err); ok {
		return storage.Transient(err)
	}
	if _, ok := errors.AsType[*policyError](err); ok {
		return !errors.Is(err, catalog.ErrInvalid) && !errors.Is(err, catalog.ErrNotFound) && !errors.Is(err, fs.ErrPermission)
	}
	return errors.Is(err, ErrUnknown) || errors.Is(err, catalog.ErrUnavailable) || errors.Is(err, source.ErrUnavailable)
}

// policyError is the failure of a policy, which may be the user's own code.
type policyError struct{ error }

func (e *policyError) Unwrap() error { return e.error }

func worse(a, b error) error { return retry.Worse(a, b, Transient) }
