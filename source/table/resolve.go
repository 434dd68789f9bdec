package table

import "context"

// Resolved returns s with the fields that it leaves to Flink's keys filled in,
// which tells whether it follows the table. It checks the keys, and lists no file.
func (s Source) Resolved(ctx context.Context) (Source, error) {
	c, err := s.resolve(ctx)
	return c.Source, err
}
