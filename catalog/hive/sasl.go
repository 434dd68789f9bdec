package hive

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/hivepipe/hivepipe/internal/kerberos"
)

// The statuses of Thrift's SASL negotiation.
const (
	saslStart byte = iota + 1
	saslOK
	saslBad
	saslError
	saslComplete
)

// saslSession is what the transport needs of a *kerberos.Session.
type saslSession interface {
	Step(challenge []byte) (response []byte, done bool, err error)
	Wrap(message []byte) ([]byte, error)
	Unwrap(token []byte) ([]byte, error)
	MaxMessage() int
}

// negotiate runs the handshake, and returns the protected stream.
func negotiate(stream io.ReadWriter, session saslSession, response []byte) (io.ReadWriter, error) {
	pending := appendFrame([]byte{saslStart}, []byte(kerberos.Mechanism))
	for done := false; ; pending = nil {
		status := saslOK
		if done {
			status = saslComplete
		}
		if _, err := stream.Write(appendFrame(append(pending, status), response)); err != nil {
			return nil, err
		}
		status, challenge, err := readNegotiation(stream)
		switch {
		case err != nil:
			return nil, err
		case status == saslComplete && done:
			return &saslStream{stream: stream, session: session}, nil
		case status == saslBad || status == saslError:
			return nil, fmt.Errorf("%w: the metastore says %.200q; check its principal, and the clocks", kerberos.ErrRefused, challenge)
		case status == saslComplete || done:
			return nil, fmt.Errorf("%w: the server broke off the handshake in which it proves who it is", kerberos.ErrRefused)
		}
		if response, done, err = session.Step(challenge); err != nil {
			return nil, err
		}
	}
}

func readNegotiation(r io.Reader) (byte, []byte, error) {
	var status [1]byte
	if _, err := io.ReadFull(r, status[:]); err != nil {
		return 0, nil, err
	}
	if status[0] < saslOK || status[0] > saslComplete {
		return 0, nil, fmt.Errorf("%w: the server does not speak SASL", kerberos.ErrRefused)
	}
	payload, err := readFrame(r)
	return status[0], payload, err
}

func appendFrame(dst, payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(payload))), payload...)
}

// readFrame accepts more than the buffer size that we stated, because the
// server sends each reply as one frame.
func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxMessage {
		return nil, fmt.Errorf("a frame of %d bytes exceeds the limit of %d", size, maxMessage)
	}
	var payload bytes.Buffer
	_, err := io.CopyN(&payload, r, int64(size))
	return payload.Bytes(), err
}

// saslStream carries data in frames that the session protects.
type saslStream struct {
	stream  io.ReadWriter
	session saslSession
	unread  []byte
}

func (s *saslStream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		token, err := readFrame(s.stream)
		if err == nil {
			s.unread, err = s.session.Unwrap(token)
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		s.unread = nil // an idle connection must not pin its last reply
	}
	return n, nil
}

func (s *saslStream) Write(p []byte) (n int, err error) {
	for message := range slices.Chunk(p, max(s.session.MaxMessage(), 1)) {
		token, err := s.session.Wrap(message)
		if err == nil {
			_, err = s.stream.Write(appendFrame(nil, token))
		}
		if err != nil {
			return n, err
		}
		n += len(message)
	}
	return n, nil
}
