package storagetest

import (
	"errors"
	"io/fs"

	"github.com/hivepipe/hivepipe/storage"
)

func (s suite) link() {
	link := func(source, staging string) error {
		return storage.Link(s.Context(), s.fs, s.at(source), s.at(staging))
	}
	s.stage("_s/a", "home/a", "rows")
	if !storage.Links(s.fs, s.dir) {
		s.fails(link("_s/a", "_t/b"), errors.ErrUnsupported)
		s.remove("_s")
		return
	}
	s.fails(link("_s/none", "_t/b"), fs.ErrNotExist)
	s.ok(link("_s/a", "_t/b"))
	s.ok(s.publish("_t/b", "side/a"))
	s.ok(s.publish("_s/a", "home/a"))
	s.holds("side/a", "rows")
	s.remove("side")
	s.holds("home/a", "rows")

	s.ok(link("home/a", "_t/d"))
	s.stage("_t/d", "side/d", "other rows")
	s.holds("home/a", "rows")

	s.ok(link("home/a", "_t/c"))
	s.remove("home")
	s.ok(s.publish("_t/c", "side/c"))
	s.holds("side/c", "rows")
}

func (s suite) removeIn() {
	for _, path := range []string{"d/a", "d/b", "d/c/below", "d/kept"} {
		s.write(path, "rows")
	}
	s.ok(storage.RemoveIn(s.Context(), s.fs, s.at("d"), []string{"b", "missing", "c", "a"}))
	s.lists("d", "kept")
	s.ok(storage.RemoveIn(s.Context(), s.fs, s.at("missing"), []string{"a"}))
}
