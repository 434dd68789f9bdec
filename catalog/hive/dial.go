package hive

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/hivepipe/hivepipe/internal/kerberos"
)

const (
	// connectTimeout bounds each step of connecting, so that a dead server
	// does not hold up failover for a whole call's timeout.
	connectTimeout = 20 * time.Second
	// maxMessage bounds a frame, or any one string or list, in bytes.
	maxMessage = 256 << 20
)

// errRefused marks a failure to connect that trying again will not cure.
var errRefused = errors.New("refused")

// dialer makes connections. Only principal changes once it is in use.
type dialer struct {
	addrs           []string
	timeout         time.Duration
	tls             *tls.Config // nil for none
	framed, compact bool

	// Without Kerberos:
	user   string
	setUGI bool

	// With Kerberos:
	login      *kerberos.Login
	service    string
	protection kerberos.Protection
	principal  atomic.Pointer[string] // ours, once we have logged in
}

// identity returns our short user name.
func (d *dialer) identity() string {
	if principal := d.principal.Load(); principal != nil {
		return strings.FieldsFunc(*principal, func(r rune) bool { return r == '/' || r == '@' })[0]
	}
	return d.user
}

func (d *dialer) dial(ctx context.Context, server int) (*conn, error) {
	timeout := min(d.timeout, connectTimeout)
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", d.addrs[server])
	if err != nil {
		return nil, err
	}
	c := &conn{server: server, socket: socket, timeout: d.timeout, unknown: map[string]bool{}}
	err = c.within(ctx, timeout, func() error { return d.handshake(ctx, c) })
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	garbled, _ := errors.AsType[thrift.TProtocolException](err)
	switch {
	case err == nil:
		return c, nil
	case untrusted || errors.Is(err, kerberos.ErrRefused):
		err = fmt.Errorf("%w: %w", errRefused, err)
	case notTLS || garbled != nil && garbled.TypeId() == thrift.BAD_VERSION:
		err = fmt.Errorf("%w: the server is no metastore, or its settings for Kerberos or TLS differ from ours: %w", errRefused, err)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET):
		err = fmt.Errorf("the server hung up, as it does if its settings for Kerberos or TLS differ from ours: %w", err)
	}
	c.close()
	return nil, err
}

func (d *dialer) handshake(ctx context.Context, c *conn) error {
	addr := d.addrs[c.server]
	var stream io.ReadWriter = c.socket
	if d.tls != nil {
		config := d.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(addr)
		}
		secured := tls.Client(c.socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			return fmt.Errorf("TLS: %w", err)
		}
		stream = secured
	}
	if d.login != nil {
		session, first, err := d.login.Start(ctx, d.service, addr, d.protection)
		if err != nil {
			return err
		}
		if stream, err = negotiate(stream, session, first); err != nil {
			return err
		}
		d.principal.Store(new(session.Principal()))
	}

	config := &thrift.TConfiguration{MaxMessageSize: maxMessage, MaxFrameSize: maxMessage, TBinaryStrictRead: new(true)}
	var transport thrift.TTransport = thrift.NewStreamTransportRW(stream)
	if d.framed && d.login == nil {
		transport = thrift.NewTFramedTransportConf(transport, config)
	}
	if c.protocol = thrift.NewTBinaryProtocolConf(transport, config); d.compact {
		c.protocol = thrift.NewTCompactProtocolConf(transport, config)
	}
	if d.login != nil {
		return nil
	}
	// Only a reply shows that the server speaks as we do. With set_ugi it also
	// makes directories as our user, and not as itself.
	hello := getDatabase.with("default")
	if d.setUGI {
		hello = setUGI.with(d.user, []string{})
	}
	_, _, err := c.exchange(hello)
	return err
}
