package storagetest

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/hivepipe/hivepipe/storage"
)

func (s suite) stagedIsHidden() {
	w := s.begin("_staging/1/a", "dt=1/hr=2/a.orc", "rows")
	s.absent("dt=1/hr=2/a.orc")
	s.ok(w.Close())
	s.lists("dt=1/hr=2")
	s.lists("_staging/1", "a")
	info, err := s.fs.Stat(s.Context(), s.at("_staging/1/a"))
	if err != nil || info.IsDir || info.Size != 4 {
		s.Errorf("Stat of a staged file = %+v, %v; want a file of 4 bytes", info, err)
	}
	s.ok(s.publish("_staging/1/a", "dt=1/hr=2/a.orc"))
	s.holds("dt=1/hr=2/a.orc", "rows")
	s.lists("dt=1/hr=2", "a.orc")
	s.absent("_staging/1/a")
	s.remove("_staging")
	s.holds("dt=1/hr=2/a.orc", "rows")
}

func (s suite) anySize() {
	data := make([]byte, 9<<20+1) // more than one part of an upload
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, size := range []int{0, 1, len(data)} {
		w, err := s.fs.Stage(s.Context(), s.at("_s/a"), s.at("a"))
		s.ok(err)
		var reused []byte
		for piece := range slices.Chunk(data[:size], 700_001) {
			reused = append(reused[:0], piece...)
			if n, err := w.Write(reused); n != len(piece) || err != nil {
				s.Fatalf("Write of %d bytes = %d, %v", len(piece), n, err)
			}
		}
		clear(reused)
		s.ok(w.Close())
		s.ok(s.publish("_s/a", "a"))
		s.holds("a", string(data[:size]))
		s.remove("a")
	}
}

func (s suite) cancelAbandons() {
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	w, err := s.fs.Stage(ctx, s.at("_s/a"), s.at("t/a"))
	s.ok(err)
	_, err = w.Write([]byte("half"))
	s.ok(err)
	cancel()
	s.fails(w.Close(), context.Canceled)
	s.fails(w.Close(), nil)
	s.absent("t/a")
	s.remove("_s")
	s.lists("_s")
}

func (s suite) closedWriter() {
	w := s.begin("_s/a", "a", "rows")
	s.ok(w.Close())
	_, err := w.Write([]byte("more"))
	s.fails(err, nil)
	_ = w.Close() // harmless, whatever it returns
	s.ok(s.publish("_s/a", "a"))
	s.holds("a", "rows")
}

func (s suite) repeatedPublish() {
	s.fails(s.publish("_s/never", "new/a"), fs.ErrNotExist)
	s.absent("new")
	s.stage("_s/a", "t/a", "rows")
	s.ok(s.publish("_s/a", "t/a"))
	s.fails(s.publish("_s/a", "t/a"), fs.ErrNotExist)
	s.holds("t/a", "rows")
	s.remove("t")
	s.fails(s.publish("_s/a", "t/a"), fs.ErrNotExist)
	s.absent("t")
}

func (s suite) publishElsewhere() {
	s.stage("_s/a", "planned/a", "rows")
	s.ok(s.publish("_s/a", "actual/b"))
	s.holds("actual/b", "rows")
	s.absent("planned/a")
	s.absent("_s/a")
}

func (s suite) publishOrdinary() {
	s.write("from/a", "rows")
	s.ok(s.publish("from/a", "to/deep/b"))
	s.holds("to/deep/b", "rows")
	s.absent("from/a")
	s.ok(s.publish("to/deep/b", "to/deep/b"))
	s.holds("to/deep/b", "rows")
}

func (s suite) racingPublishers() {
	s.stage("_s/a", "t/a", "rows")
	errs := race(func(int) error {
		err := s.publish("_s/a", "t/a")
		if errors.Is(err, fs.ErrNotExist) {
			// To a loser, the file must be at one end or the other.
			if _, err = s.fs.Stat(s.Context(), s.at("_s/a")); err != nil {
				_, err = s.fs.Stat(s.Context(), s.at("t/a"))
			}
		}
		return err
	})
	s.ok(errors.Join(errs...))
	s.holds("t/a", "rows")
	s.absent("_s/a")
}

func (s suite) removeStaged() {
	s.stage("_s/1/a", "t/a", "rows")
	s.stage("_s/2/b", "t/b", "rows")
	s.stage("_s/10/ab", "t/ab", "kept")
	s.remove("_s/1")
	s.remove("_s/2/b")
	s.fails(s.publish("_s/1/a", "t/a"), fs.ErrNotExist)
	s.fails(s.publish("_s/2/b", "t/b"), fs.ErrNotExist)
	s.ok(s.publish("_s/10/ab", "t/ab"))
	s.lists("t", "ab")

	// A writer that outlives the removal may fail anywhere, but never lands a fragment.
	w := s.begin("_s/3/c", "t/c", "first ")
	removed := s.fs.RemoveAll(s.Context(), s.at("_s/3")) // Windows refuses while the file is open
	_, err := w.Write([]byte("second"))
	if errors.Join(err, w.Close()) == nil && s.publish("_s/3/c", "t/c") == nil {
		s.holds("t/c", "first second")
		if removed == nil {
			s.Error("published a staged file that had been removed")
		}
	}
}

func (s suite) createOnce() {
	s.ok(s.fs.CreateOnce(s.Context(), s.at("journal/1"), "entry", []byte("first")))
	for _, data := range []string{"first", "second"} {
		s.fails(s.fs.CreateOnce(s.Context(), s.at("journal/1"), "entry", []byte(data)), fs.ErrExist)
	}
	s.fails(s.fs.CreateOnce(s.Context(), s.at("journal/1"), "other", nil), fs.ErrExist)
	s.holds("journal/1/entry", "first")
	s.lists("journal/1", "entry")
	if infos := s.lists("journal", "1"); !infos[0].IsDir {
		s.Error("CreateOnce made no directory")
	}
	s.remove("journal/1")
	s.ok(s.fs.CreateOnce(s.Context(), s.at("journal/1"), "entry", nil))
	s.holds("journal/1/entry", "")
}

func (s suite) racingCreators() {
	data := func(i int) []byte { return slices.Repeat([]byte{'a' + byte(i)}, 20_000) }
	rounds := []string{"1", "2", "3"}
	var wg sync.WaitGroup
	play := func(round string) {
		dir, winners := "journal/"+round, 0
		seen := make([][]byte, racers)
		errs := race(func(i int) error {
			created := s.fs.CreateOnce(s.Context(), s.at(dir), "entry", data(i))
			seen[i], _ = storage.ReadFile(s.Context(), s.fs, s.at(dir+"/entry"))
			return created
		})
		for i, err := range errs {
			if err != nil {
				s.fails(err, fs.ErrExist)
				continue
			}
			winners++
			if slices.ContainsFunc(seen, func(got []byte) bool { return !slices.Equal(got, data(i)) }) {
				s.Errorf("round %s: not every racer read the whole of the winner's file", round)
			}
		}
		if winners != 1 {
			s.Errorf("round %s has %d winners, want 1", round, winners)
		}
	}
	for _, round := range rounds {
		wg.Go(func() { play(round) })
	}
	wg.Wait()
	for _, round := range rounds {
		s.lists("journal/"+round, "entry")
	}
	s.lists("journal", rounds...)
}
