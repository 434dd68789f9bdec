package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// dataConn is a connection to a DataNode on which every wait has the timeout,
// and ends with its session.
type dataConn struct {
	net.Conn
	timeout time.Duration
	stop    func() bool
}

func (n *session) dialDataNode(_ context.Context, network, address string) (net.Conn, error) {
	if port, _ := strconv.Atoi(address[strings.LastIndex(address, ":")+1:]); port < 1024 && n.service.needsDataSASL() {
		return nil, fmt.Errorf("%w: dfs.data.transfer.protection asks for %s, which DataNode %s cannot give on a privileged port",
			fs.ErrPermission, n.service.dataProtection, address)
	}
	dialer := net.Dialer{Timeout: n.service.timeout}
	socket, err := dialer.DialContext(n.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &dataConn{socket, n.service.timeout, context.AfterFunc(n.ctx, func() { _ = socket.Close() })}, nil
}

func (c *dataConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) { // the library would take it for the end of the block
		err = errors.New("DataNode " + c.RemoteAddr().String() + " closed the connection")
	}
	return n, err
}

func (c *dataConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// SetDeadline keeps the library from clearing the deadline of a wait under way.
func (c *dataConn) SetDeadline(time.Time) error { return nil }

func (c *dataConn) Close() error {
	c.stop()
	return c.Conn.Close()
}

// notePipeline remembers the DataNodes in an AddBlockResponseProto.
func (n *session) notePipeline(reply message) {
	const block, locations = 1, 3
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pipeline = slices.Collect(reply.get(block).all(locations))
}

// findLost looks for the DataNodes behind a failed write. It reports whether
// another try would be given other nodes.
func (n *session) findLost() bool {
	n.mu.Lock()
	pipeline := n.pipeline
	n.mu.Unlock()
	return n.service.lost.examine(n.ctx, n.service.settings, pipeline)
}

// shunFor is how long a lost DataNode is left out of new blocks: a little more
// than a NameNode takes to declare it dead, and stop offering it.
const shunFor = 11 * time.Minute

// lostNodes are the DataNodes that stopped answering.
type lostNodes struct {
	mu    sync.Mutex
	nodes map[string]lostNode // by address
}

type lostNode struct {
	info  message // a DatanodeInfoProto
	since time.Time
}

func (l *lostNodes) list() (nodes []message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.nodes, func(_ string, n lostNode) bool { return time.Since(n.since) > shunFor })
	for _, n := range l.nodes {
		nodes = append(nodes, n.info)
	}
	return nodes
}

// examine probes a pipeline, and also the nodes lost earlier, or a rolling
// restart would leave none to write to. It reports whether the pipeline held a
// lost node, or one has come back.
func (l *lostNodes) examine(ctx context.Context, s *settings, pipeline []message) (changed bool) {
	var wg sync.WaitGroup
	for i, info := range slices.Concat(pipeline, l.list()) {
		wg.Go(func() {
			address := dataNodeAddress(info, s.dataNodeByName)
			alive := answers(ctx, address, min(s.timeout, 5*time.Second))
			l.mu.Lock()
			defer l.mu.Unlock()
			switch inPipeline := i < len(pipeline); {
			case ctx.Err() != nil:
			case inPipeline && !alive:
				if l.nodes == nil {
					l.nodes = map[string]lostNode{}
				}
				l.nodes[address], changed = lostNode{info, time.Now()}, true
			case !inPipeline && alive:
				delete(l.nodes, address)
				changed = true
			}
		})
	}
	wg.Wait()
	return changed
}

func dataNodeAddress(info message, byName bool) string {
	const id, ip, name, port = 1, 1, 2, 4
	host := info.get(id).get(ip)
	if byName {
		host = info.get(id).get(name)
	}
	return net.JoinHostPort(string(host), strconv.FormatUint(info.get(id).uint(port), 10))
}

// answers reports whether a DataNode is at work. The kernel accepts
// connections for a frozen one, but only a live one hangs up in its turn.
func answers(ctx context.Context, address string, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return false
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := socket.(*net.TCPConn).CloseWrite(); err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, socket)
	return err == nil
}
