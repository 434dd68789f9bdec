// Package sqldb reads the result of a database/sql query, with any driver.
//
// Rows are streamed, so memory does not grow with the result unless the driver
// buffers it. The source is one-shot: a pipeline commits all of its rows at
// once, and runs the query again if it has to start over.
package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/format"
	"github.com/hivepipe/hivepipe/source"
)

// Querier is a *sql.DB, *sql.Conn or *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Source is the [source.Source] of a query's rows.
//
// Columns take the Hive types nearest to those that the driver reports. One
// with no counterpart, such as a UUID, a time of day or a decimal of more than
// 38 or unstated digits, is its text. A timestamp with a zone is converted to
// the pipeline's, and one without is taken as it reads. A row with a value
// that Hive cannot hold is a bad record, whose offset is its place from 0.
type Source struct {
	// DB is not closed by the source.
	DB    Querier
	Query string
	// Args are the values of the query's placeholders.
	Args []any
	// Types gives other scalar types to the columns that it names.
	Types catalog.Schema
}

// Open runs the query.
func (s Source) Open(ctx context.Context, opts source.Options) (source.Reader, error) {
	var errs []error
	if s.DB == nil {
		errs = append(errs, errors.New("sqldb: DB is nil"))
	}
	if s.Query == "" {
		errs = append(errs, errors.New("sqldb: Query is empty"))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	c := &cursor{Source: s, env: opts.Env}
	if err := c.start(ctx); err != nil {
		return nil, err
	}
	return source.NewCursorReader("query", c.schema, c), nil
}

// cursor scans on a goroutine of its own. That lets a Read be cancelled while
// the database is slow, and leaves the query running for the next.
type cursor struct {
	Source
	env    format.Env
	schema catalog.Schema

	batches chan source.Batch
	err     error // set before batches is closed
	cancel  context.CancelFunc
}

// start runs the query, which ctx covers only until its columns are known.
func (c *cursor) start(ctx context.Context) error {
	queryCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	rows, err := c.DB.QueryContext(queryCtx, c.Query, c.Args...)
	if err != nil {
		cancel()
		return fmt.Errorf("sqldb: %w", errors.Join(err, ctx.Err()))
	}
	scanner, err := newScanner(rows, c.Types, c.env)
	if err == nil && c.schema != nil && !c.schema.Equal(scanner.schema) {
		err = fmt.Errorf("the query's columns changed from (%s) to (%s)", c.schema, scanner.schema)
	}
	if err != nil {
		cancel()
		rows.Close()
		return fmt.Errorf("sqldb: %w", err)
	}
	batches := make(chan source.Batch)
	c.schema, c.batches, c.cancel = scanner.schema, batches, cancel
	go func() {
		defer close(batches)
		defer rows.Close()
		c.err = scanner.scan(rows, func(batch source.Batch) { batches <- batch })
	}()
	return nil
}

func (c *cursor) Next(ctx context.Context) (source.Batch, error) {
	select {
	case <-ctx.Done():
		return source.Batch{}, ctx.Err()
	case batch, ok := <-c.batches:
		switch {
		case ok:
			return batch, nil
		case c.err != nil:
			return batch, fmt.Errorf("sqldb: %w", c.err)
		}
		return batch, io.EOF
	}
}

func (c *cursor) Rewind(ctx context.Context) error { return errors.Join(c.Close(), c.start(ctx)) }

func (c *cursor) Close() error {
	c.cancel()
	for batch := range c.batches {
		batch.Release()
	}
	return nil
}
