package storagetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"

	"github.com/hivepipe/hivepipe/storage"
)

func (s suite) racingForParents() {
	s.ok(errors.Join(race(func(i int) error {
		if i%2 == 0 {
			return s.fs.MkdirAll(s.Context(), s.at("a/b/c"))
		}
		return s.fs.WriteFile(s.Context(), s.at("a/b/c/"+strconv.Itoa(i)), nil)
	})...))
	s.lists("a/b/c", "1", "3")
	s.ok(errors.Join(race(func(int) error { return s.fs.RemoveAll(s.Context(), s.at("a")) })...))
	s.absent("a")
}

func (s suite) writeFile() {
	for _, data := range []string{"a long first version", "short", ""} {
		s.write("a/b/_SUCCESS", data)
		s.holds("a/b/_SUCCESS", data)
	}
	s.lists("a/b", "_SUCCESS")
}

func (s suite) readAt() {
	const data = "0123456789"
	s.write("a", data)
	f, err := s.fs.Open(s.Context(), s.at("a"))
	s.ok(err)
	if f.Size() != 10 || !storage.Same(f.Name(), s.at("a")) {
		s.Errorf("opened %s of %d bytes, want %s of 10", f.Name(), f.Size(), s.at("a"))
	}
	reads := [2 * racers]struct{ off, n int }{{0, 10}, {0, 1}, {3, 4}, {9, 1}, {5, 0}, {8, 5}, {10, 1}, {99, 1}}
	read := func(i int) error {
		off, p := reads[i].off, make([]byte, reads[i].n)
		want := data[min(off, 10):min(off+len(p), 10)]
		n, err := f.ReadAt(p, int64(off))
		atEnd := err == io.EOF && off+len(p) >= 10 //nolint:errorlint // io.ReaderAt's callers compare with ==
		if string(p[:n]) != want || !atEnd && (err != nil || n < len(p)) {
			return fmt.Errorf("ReadAt(%d bytes, %d) = %q, %v; want %q", len(p), off, p[:n], err, want) //nolint:errorlint // err may be nil
		}
		return nil
	}
	s.ok(errors.Join(race(func(i int) error { return errors.Join(read(i), read(racers+i)) })...))
	_, err = f.ReadAt(make([]byte, 1), -1)
	s.fails(err, nil)
	s.ok(f.Close())
}

func (s suite) statAndList() {
	// As keys "a.txt" sorts before "a/", but as names "a" comes first.
	for _, path := range []string{"t/b", "t/a.txt", "t/a/x", "t/a/y/z", "t/_hidden", "t/.hidden", "t/Z", "tt"} {
		s.write(path, "123")
	}
	for range 2 {
		s.ok(s.fs.MkdirAll(s.Context(), s.at("t/empty/too")))
		s.ok(s.fs.MkdirAll(s.Context(), s.at("t/a")))
	}
	for _, listed := range s.lists("t", ".hidden", "Z", "_hidden", "a", "a.txt", "b", "empty") {
		info, err := s.fs.Stat(s.Context(), s.at("t/"+listed.Name))
		s.ok(err)
		isDir := listed.Name == "a" || listed.Name == "empty"
		if info.Name != listed.Name || info.IsDir != isDir || listed.IsDir != isDir ||
			!isDir && (info.Size != 3 || listed.Size != 3 || info.ModTime.IsZero() || !info.ModTime.Equal(listed.ModTime)) {
			s.Errorf("Stat gives %+v and List %+v", info, listed)
		}
	}
	s.lists("t/a", "x", "y")
	s.lists("t/empty", "too")
	s.lists("t/empty/too")
	if infos, err := s.fs.List(s.Context(), s.at("t/a")+"/"); len(infos) != 2 || err != nil {
		s.Errorf("List with a trailing slash = %v, %v", infos, err)
	}
	_, err := s.fs.Open(s.Context(), s.at("t/a"))
	s.fails(err, nil)
}

func (s suite) removeAll() {
	for _, path := range []string{"t/a/x", "t/a/y/z", "t/ab/x", "t/a.txt", "t/f", "t/fg"} {
		s.write(path, "123")
	}
	s.ok(s.fs.MkdirAll(s.Context(), s.at("t/a/empty")))
	for range 2 {
		s.remove("t/a")
		s.remove("t/f")
		s.lists("t", "a.txt", "ab", "fg")
	}
	s.absent("t/a")
	s.absent("t/a/y/z")
}

func (s suite) missing() {
	s.write("file", "")
	for _, path := range []string{"fil", "no/such/dir", "file/below"} {
		s.absent(path)
		_, err := s.fs.Open(s.Context(), s.at(path))
		s.fails(err, fs.ErrNotExist)
		s.lists(path)
		s.remove(path)
	}
	s.lists("", "file")
}

func (s suite) oddNames() {
	names := []string{"a%2Fb", "a%20b", "a b", "a+b", "a#b", "a&b=c;d", "100%", "城市=北京", "[x]{y}", "it's"}
	for _, name := range names {
		s.stage("_s/"+name, "t/"+name+"/"+name, name)
		s.ok(s.publish("_s/"+name, "t/"+name+"/"+name))
		s.ok(s.fs.CreateOnce(s.Context(), s.at("j/"+name), name, []byte(name)))
	}
	slices.Sort(names)
	s.lists("t", names...)
	s.lists("j", names...)
	for _, name := range names {
		s.lists("t/"+name, name)
		s.ok(s.publish("t/"+name+"/"+name, "moved/"+name))
		s.holds("moved/"+name, name)
		s.holds("j/"+name+"/"+name, name)
		s.remove("j/" + name)
	}
	s.lists("j")
}

func (s suite) cancelled() {
	s.write("a", "rows")
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	f, err := s.fs.Open(ctx, s.at("a"))
	s.ok(err)
	defer f.Close()
	cancel()
	_, read := f.ReadAt(make([]byte, 4), 0)
	_, stage := s.fs.Stage(ctx, s.at("_s/b"), s.at("b"))
	_, open := s.fs.Open(ctx, s.at("a"))
	_, stat := s.fs.Stat(ctx, s.at("a"))
	_, list := s.fs.List(ctx, s.dir)
	for _, err := range []error{
		read, stage, open, stat, list,
		s.fs.Publish(ctx, s.at("a"), s.at("b")),
		s.fs.CreateOnce(ctx, s.at("c"), "entry", nil),
		s.fs.WriteFile(ctx, s.at("d"), nil),
		s.fs.MkdirAll(ctx, s.at("e")),
		s.fs.RemoveAll(ctx, s.at("a")),
	} {
		s.fails(err, context.Canceled)
	}
}
