package hive

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/hivepipe/hivepipe/catalog"
	"github.com/hivepipe/hivepipe/catalog/internal/wire"
)

// maxConnections bounds the calls under way. Each holds one of the server's threads.
const maxConnections = 8

var (
	errClosed = fmt.Errorf("the catalog is closed: %w", net.ErrClosed)
	// errLost marks a request that was sent and never answered.
	errLost = errors.New("no reply")
)

// client sends requests over a pool of connections to whichever server answers.
type client struct {
	dialer *dialer
	slots  chan struct{}

	mu      sync.Mutex
	current int     // the server to try first
	idle    []*conn // all to the current server, the freshest last
	closed  bool
}

func newClient(d *dialer) *client {
	return &client{dialer: d, slots: make(chan struct{}, maxConnections)}
}

// call sends the first of the equivalent requests that the server knows, and
// returns the reply, whose field 0 is the result. With none it only connects.
//
// It goes once round the servers. A request that writes is sent at most once.
func (c *client) call(ctx context.Context, requests ...request) (wire.Struct, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	writes := slices.ContainsFunc(requests, func(r request) bool { return r.writes })
	server, cn, err := c.take()
	if err != nil {
		return nil, err
	}
	var failures []error
	for len(failures) < len(c.dialer.addrs) {
		var reply wire.Struct
		reused := cn != nil
		if !reused {
			cn, err = c.dialer.dial(ctx, server)
		}
		if cn != nil {
			if reply, err = cn.call(ctx, requests); !cn.broken {
				c.put(cn)
				return reply, err
			}
			cn.close()
			cn = nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		err = fmt.Errorf("%s: %w", c.dialer.addrs[server], err)
		// A connection that lay idle may have been dropped by a server that is well.
		if reused && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.leave(server, server)
		} else {
			failures = append(failures, err)
			next := (server + 1) % len(c.dialer.addrs)
			c.leave(server, next)
			server = next
		}
		if writes && errors.Is(err, errLost) {
			return nil, fmt.Errorf("%w: %w", catalog.ErrUnavailable, err)
		}
	}
	err = errors.Join(failures...)
	if slices.ContainsFunc(failures, func(err error) bool { return !errors.Is(err, errRefused) }) {
		err = fmt.Errorf("%w: %w", catalog.ErrUnavailable, err)
	}
	return nil, err
}

// take returns the server to try first, and an idle connection to it if there is one.
func (c *client) take() (server int, cn *conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, nil, errClosed
	}
	if n := len(c.idle); n > 0 {
		cn, c.idle = c.idle[n-1], c.idle[:n-1]
	}
	return c.current, cn, nil
}

func (c *client) put(cn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || cn.server != c.current {
		cn.close()
	} else {
		c.idle = append(c.idle, cn)
	}
}

// leave drops the idle connections to a server that failed, and makes next the
// current one, unless another call has moved on already.
func (c *client) leave(failed, next int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == failed {
		c.current = next
		c.closeIdle()
	}
}

func (c *client) closeIdle() {
	for _, cn := range c.idle {
		cn.close()
	}
	c.idle = nil
}

// close lets the calls under way finish, and refuses new ones.
func (c *client) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.closeIdle()
}

// write sends a request that changes something. If the reply is lost it asks
// applied whether the change was made, and if not sends it once more. A nil
// applied is for requests that do the same however often they arrive.
func (c *client) write(ctx context.Context, r request, applied func() (bool, error)) error {
	_, err := c.call(ctx, r)
	if !errors.Is(err, errLost) {
		return err
	}
	if applied == nil {
		applied = func() (bool, error) { return false, nil }
	}
	if done, lookErr := applied(); done {
		return nil
	} else if lookErr != nil {
		return err
	}
	if _, err = c.call(ctx, r); err != nil {
		// The first one may have been slow rather than lost.
		if done, _ := applied(); done {
			return nil
		}
	}
	return err
}

// result makes a call and returns its result.
func result[T any](ctx context.Context, c *client, requests ...request) (T, error) {
	reply, err := c.call(ctx, requests...)
	return wire.Get[T](reply, 0), err
}

// absent turns the error of a look-up into whether the object is missing.
func absent(err error) (bool, error) {
	if errors.Is(err, catalog.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// free turns the error of a look-up into that of creating the object.
func free(err error) error {
	missing, err := absent(err)
	if !missing && err == nil {
		return catalog.ErrExists
	}
	return err
}
