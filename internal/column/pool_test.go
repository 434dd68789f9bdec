package column

import (
	"runtime"
	"testing"
)

func TestPoolTakesOnlySoManySmallBuffersBetweenCollections(t *testing.T) {
	var p pool
	for !p.full.Load() {
		if p.Free(make([]byte, maxSmall)); p.idle.Load() > maxIdle()+maxSmall {
			t.Fatalf("the pool holds %d bytes, past its limit of %d", p.idle.Load(), maxIdle())
		}
	}
	for p.full.Load() {
		runtime.GC()
	}
	if p.Free(make([]byte, maxSmall)); p.idle.Load() != maxSmall {
		t.Errorf("after a collection the pool counts %d bytes, want %d", p.idle.Load(), maxSmall)
	}
}
