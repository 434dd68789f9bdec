package journal

import (
	"context"
	"time"

	"github.com/hivepipe/hivepipe/storage"
)

// Simulated is the storage of a simulation, which runs one actor at a time.
// It changes what would make that slow, in the logs that are opened on it.
type Simulated struct {
	storage.FS
	// Keep takes the place of [DefaultKeep].
	Keep int64
	// Pause sleeps in virtual time.
	Pause func(ctx context.Context, most time.Duration)
	// Decoded holds entries by their bytes, so that each is decoded only once.
	Decoded map[string]*State
}

func (s Simulated) decode(data []byte, seq int64) (state *State, err error) {
	if state = s.Decoded[string(data)]; state == nil {
		state, err = decode(data, seq)
		s.Decoded[string(data)] = state
	}
	return state, err
}
