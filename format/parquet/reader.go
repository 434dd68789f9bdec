package parquet

import (
	"errors"

	"github.com/hivepipe/hivepipe/format"
)

// NewReader reads a file.
func (Format) NewReader(format.File, format.ReadOptions) (format.Reader, error) {
	return nil, errors.ErrUnsupported
}
