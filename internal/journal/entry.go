package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// Version is that of the entry format.
const Version = 1

// envelope is an entry as stored. The checksum covers the bytes of State.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32"`
	State    json.RawMessage `json:"state"`
}

func encode(s *State) ([]byte, error) {
	state, err := json.Marshal(s)
	if err != nil {
		return nil, fmt.Errorf("encode journal entry: %w", err)
	}
	return fmt.Appendf(nil, `{"version":%d,"crc32":%d,"state":%s}`+"\n", Version, crc32.ChecksumIEEE(state), state), nil
}

// open takes the state out of an entry. One that is just as encode wrote it
// is not parsed for that, which would take as long as decoding the state.
func open(data []byte) (e envelope, err error) {
	header, state, _ := bytes.Cut(data, []byte(`,"state":`))
	if json.Unmarshal(slices.Concat(header, []byte("}")), &e) == nil {
		if e.State = bytes.TrimSuffix(state, []byte("}\n")); crc32.ChecksumIEEE(e.State) == e.Checksum {
			return e, nil
		}
	}
	e = envelope{}
	err = json.Unmarshal(data, &e)
	return e, err
}

func decode(data []byte, seq int64) (*State, error) {
	e, err := open(data)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if e.Version > Version {
		return nil, fmt.Errorf("it has format version %d, and this hivepipe reads up to %d: upgrade it", e.Version, Version)
	}
	if e.Version < 1 || crc32.ChecksumIEEE(e.State) != e.Checksum {
		return nil, errors.New("it is damaged: its checksum is wrong")
	}
	s := new(State)
	if err := json.Unmarshal(e.State, s); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if s.Seq != seq {
		return nil, fmt.Errorf("it holds entry %d", s.Seq)
	}
	return s, nil
}
