package local_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/local"
	"github.com/hivepipe/hivepipe/storage/storagetest"
)

func Example() {
	table, err := os.MkdirTemp("", "table")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(table)

	ctx, disk := context.Background(), local.FS{}
	staging, dest := storage.Join(table, "_staging/1"), storage.Join(table, "dt=2024-03-01/part-1")
	w, err := disk.Stage(ctx, staging, dest)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(w, "a row")
	if err := w.Close(); err != nil {
		log.Fatal(err)
	}
	if err := disk.Publish(ctx, staging, dest); err != nil {
		log.Fatal(err)
	}
	info, err := disk.Stat(ctx, dest)
	fmt.Println(info.Name, info.Size, err)
	// Output: part-1 6 <nil>
}

func TestContract(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) (storage.FS, string) { return local.FS{}, t.TempDir() })
}

func TestSpellingsOfOnePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a%20b")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, prefix := range []string{"file:/", "file:///", "FILE://localhost/"} {
		if _, err := (local.FS{}).Stat(t.Context(), prefix+strings.TrimPrefix(filepath.ToSlash(path), "/")); err != nil {
			t.Error(err)
		}
	}
}

func TestLocationsThatCanNeverWork(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "file"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for location, want := range map[string]error{
		"":                  fs.ErrInvalid,
		"file://data" + dir: fs.ErrInvalid,
		dir + "/a\x00":      fs.ErrInvalid,
		dir + "/file/below": fs.ErrInvalid,
		"hdfs://nn" + dir:   errors.ErrUnsupported,
	} {
		if err := (local.FS{}).MkdirAll(t.Context(), location); !errors.Is(err, want) || storage.Transient(err) {
			t.Errorf("MkdirAll(%q) = %v, want %v", location, err, want)
		}
	}
}
