package hdfs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// maxPacket is the size of the largest reply, as in Hadoop's client.
const maxPacket = 128 << 20

var errMalformed = errors.New("the server's reply is not Hadoop RPC; is this the NameNode's RPC port?")

// message is an encoded protocol buffer. The library's own types are internal,
// and we need only a few fields. Appending a field sets it, or adds to a list.
type message []byte

func (m message) withUint(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) withBytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

func (m message) withString(field protowire.Number, v string) message {
	return m.withBytes(field, []byte(v))
}

// all yields the values of a field, up to any damage. A number is still a varint.
func (m message) all(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			value := []byte(rest[tag:size])
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			if rest = rest[size:]; number == field && !yield(value) {
				return
			}
		}
	}
}

func (m message) get(field protowire.Number) (last message) {
	for last = range m.all(field) { //nolint:revive // the last value wins
	}
	return last
}

func (m message) uint(field protowire.Number) uint64 {
	v, _ := protowire.ConsumeVarint(m.get(field))
	return v
}

// packet is a header and the messages after it, each with its length in front.
type packet []message

func (p packet) encode() []byte {
	out := make([]byte, 4, 256)
	for _, m := range p {
		out = protowire.AppendBytes(out, m)
	}
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	return out
}

// readPacket returns at least two messages: a reply with no body has an empty one.
func readPacket(r io.Reader) (packet, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxPacket {
		return nil, errMalformed
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return nil, err
	} else if len(data) < int(size) {
		return nil, io.ErrUnexpectedEOF
	}
	var p packet
	for len(data) > 0 {
		m, n := protowire.ConsumeBytes(data)
		if n < 0 || len(p) == 3 {
			return nil, errMalformed
		}
		p, data = append(p, m[:len(m):len(m)]), data[n:]
	}
	if len(p) == 1 {
		p = append(p, nil)
	}
	return p, nil
}

// Fields of RpcRequestHeaderProto and RpcResponseHeaderProto.
const (
	requestKind, requestOp, requestCallID, requestClientID     = 1, 2, 3, 4
	replyCallID, replyStatus, replyException, replyExplanation = 1, 2, 4, 5

	statusFatal = 2 // the server closes the connection
)

// Calls with these ids are about the connection itself.
const contextCallID, saslCallID = -3, -33

func requestHeader(callID int64) message {
	const protocolBuffers, finalPacket = 2, 0
	return message{}.withUint(requestKind, protocolBuffers).withUint(requestOp, finalPacket).
		withUint(requestCallID, protowire.EncodeZigZag(callID)).withBytes(requestClientID, nil)
}

// callID returns the id of a request.
func (p packet) callID() int32 { return int32(protowire.DecodeZigZag(p[0].uint(requestCallID))) }

// answers reports whether p is the reply to a call.
func (p packet) answers(callID int32) bool { return int32(p[0].uint(replyCallID)) == callID }

// exception returns the failure that a reply reports, or nil.
func (p packet) exception() *exception {
	if p[0].uint(replyStatus) == 0 {
		return nil
	}
	return &exception{class: string(p[0].get(replyException)), text: string(p[0].get(replyExplanation))}
}

// stray is the error for a reply that is not to the call we made.
func stray(p packet) error {
	if e := p.exception(); e != nil {
		return e
	}
	return fmt.Errorf("the reply is to another call: %w", errMalformed)
}
