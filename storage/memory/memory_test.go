package memory_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/memory"
	"github.com/hivepipe/hivepipe/storage/storagetest"
)

func ExampleFS_Crash() {
	ctx, disk := context.Background(), memory.New()
	w, _ := disk.Stage(ctx, "hdfs://nn/t/_staging/a", "hdfs://nn/t/a")
	fmt.Fprint(w, "12345678")
	disk.Crash(func(_ string, size int) int { return size / 2 })
	left, _ := storage.ReadFile(ctx, disk, "hdfs://nn/t/_staging/a")
	fmt.Println(string(left))
	fmt.Println(w.Close())
	// Output:
	// 1234
	// close hdfs://nn/t/_staging/a: the file system crashed
}

func TestContract(t *testing.T) {
	for _, dir := range []string{"/w", "relative", "s3a://bucket/w"} {
		storagetest.Run(t, func(*testing.T) (storage.FS, string) { return memory.New(), dir })
	}
}

func TestCrashTakesOnlyOpenFilesInOrder(t *testing.T) {
	disk := memory.New()
	var open, asked []string
	for i := range 20 {
		location := fmt.Sprint("/s/", 99-i)
		w, err := disk.Stage(t.Context(), location, "/t/a")
		if i == 7 && err == nil {
			err = w.Close()
		} else {
			open = append(open, location)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	disk.Crash(func(location string, _ int) int { asked = append(asked, location); return -1 })
	if left, _ := disk.List(t.Context(), "/s"); len(left) != 1 || left[0].Name != "92" || !slices.Equal(asked, open) {
		t.Errorf("left %v after asking about %v", left, asked)
	}
}

func TestVolumesAndClock(t *testing.T) {
	now := time.Unix(1700000000, 0)
	disk := &memory.FS{Now: func() time.Time { return now }}
	if err := disk.WriteFile(t.Context(), "s3a://one/a", nil); err != nil {
		t.Fatal(err)
	}
	if info, err := disk.Stat(t.Context(), "s3://one/a"); err != nil || !info.ModTime.Equal(now) {
		t.Errorf("Stat by another spelling = %+v, %v", info, err)
	}
	for _, other := range []string{"s3://two/a", "hdfs://one/a", "/a"} {
		if _, err := disk.Stat(t.Context(), other); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Stat(%s) = %v", other, err)
		}
		if err := disk.Publish(t.Context(), "s3://one/a", other); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("Publish to %s = %v", other, err)
		}
	}
}

func BenchmarkHundredThousandFiles(b *testing.B) {
	for b.Loop() {
		disk := memory.New()
		for i := range 100_000 {
			if err := disk.WriteFile(b.Context(), fmt.Sprint("/t/", i), nil); err != nil {
				b.Fatal(err)
			}
		}
		if infos, err := disk.List(b.Context(), "/t"); len(infos) != 100_000 {
			b.Fatal(len(infos), err)
		}
	}
}
