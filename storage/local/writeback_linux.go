package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk begin on a range of f, and does not wait for it.
// It is only a hint: the sync at the file's end reports any failure.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
