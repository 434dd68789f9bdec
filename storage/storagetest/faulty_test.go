package storagetest_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/memory"
	"github.com/hivepipe/hivepipe/storage/storagetest"
)

func ExampleFaulty() {
	ctx, disk := context.Background(), memory.New()
	lossy := storagetest.Faulty{FS: disk, After: func(context.Context, string, string) error {
		return errors.New("reply lost")
	}}
	fmt.Println(lossy.CreateOnce(ctx, "/journal/1", "entry", []byte("landed")))
	data, _ := storage.ReadFile(ctx, disk, "/journal/1/entry")
	fmt.Println(string(data))
	// Output:
	// create /journal/1: reply lost
	// landed
}

func TestFaultyWithoutHooksKeepsTheContract(t *testing.T) {
	storagetest.Run(t, func(*testing.T) (storage.FS, string) { return storagetest.Faulty{FS: memory.New()}, "/w" })
}

// everyCall makes each kind of call, and stops at the first error.
func everyCall(ctx context.Context, fsys storage.FS) error {
	w, err := fsys.Stage(ctx, "/s/a", "/t/a")
	if err != nil {
		return err
	}
	_, _ = w.Write([]byte("rows")) // Close reports it
	for _, call := range []func() error{
		w.Close,
		func() error { return fsys.Publish(ctx, "/s/a", "/t/a") },
		func() error { _, err := storage.ReadFile(ctx, fsys, "/t/a"); return err },
		func() error { _, err := fsys.Stat(ctx, "/t/a"); return err },
		func() error { _, err := fsys.List(ctx, "/t"); return err },
		func() error { return fsys.CreateOnce(ctx, "/j", "e", nil) },
		func() error { return fsys.WriteFile(ctx, "/f", nil) },
		func() error { return fsys.MkdirAll(ctx, "/d") },
		func() error { return fsys.RemoveAll(ctx, "/d") },
	} {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

func TestEveryCallCanFailBeforeAndAfter(t *testing.T) {
	ops := []string{"stage", "write", "close", "publish", "open", "read", "stat", "list", "create", "writefile", "mkdir", "remove"}
	effects := map[string]string{"close": "/s/a", "publish": "/t/a", "create": "/j/e", "writefile": "/f", "mkdir": "/d"}
	for i, failing := range ops {
		for _, after := range []bool{false, true} {
			var seen []string
			hook := func(_ context.Context, op, _ string) error {
				if seen = append(seen, op); op == failing {
					return syscall.ENOSPC
				}
				return nil
			}
			faulty := storagetest.Faulty{FS: memory.New(), Before: hook}
			if after {
				faulty.Before, faulty.After = nil, hook
			}
			err := everyCall(t.Context(), faulty)
			if !storage.Transient(err) || !errors.Is(err, syscall.ENOSPC) || !slices.Equal(seen, ops[:i+1]) {
				t.Errorf("failing %s (after: %t) gave %v and calls %v", failing, after, err, seen)
			}
			if location, ok := effects[failing]; ok {
				if _, err := faulty.FS.Stat(t.Context(), location); errors.Is(err, fs.ErrNotExist) == after {
					t.Errorf("failing %s (after: %t): Stat(%s) = %v", failing, after, location, err)
				}
			}
		}
	}
}
