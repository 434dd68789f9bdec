package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A wrap token's header (RFC 4121, 4.2.6.2) is 05 04, flags, FF, two bytes of
// extra count, two of rotation count, and eight of sequence number.
const (
	headerSize = 16

	flagAcceptor = 1
	flagSealed   = 2
	flagSubkey   = 4
)

var (
	errBadToken   = errors.New("GSSAPI token is damaged")
	errOutOfOrder = errors.New("GSSAPI token is out of sequence")
)

// tokens makes and checks the wrap tokens of one side of a connection. The
// library's own cannot encrypt, rotate or count.
type tokens struct {
	key      types.EncryptionKey
	subkey   byte   // flagSubkey if key is the server's choice
	side     byte   // flagAcceptor on a server
	sent     uint64 // the next sequence number each way
	received uint32 // Java wraps round at 32 bits
}

func usage(flags byte) uint32 {
	if flags&flagAcceptor != 0 {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

func (t *tokens) wrap(message []byte, seal bool) ([]byte, error) {
	kind, err := crypto.GetEtype(t.key.KeyType)
	if err != nil {
		return nil, err
	}
	header := binary.BigEndian.AppendUint64([]byte{5, 4, t.side | t.subkey, 0xff, 0, 0, 0, 0}, t.sent)
	t.sent++
	if seal {
		header[2] |= flagSealed
		_, cipher, err := kind.EncryptMessage(t.key.KeyValue, slices.Concat(message, header), usage(t.side))
		return append(header, cipher...), err
	}
	sum, err := kind.GetChecksumHash(t.key.KeyValue, slices.Concat(message, header), usage(t.side))
	binary.BigEndian.PutUint16(header[4:], uint16(len(sum)))
	return slices.Concat(header, message, sum), err
}

func (t *tokens) unwrap(token []byte) (message []byte, sealed bool, err error) {
	if len(token) <= headerSize || token[0] != 5 || token[1] != 4 || token[2]&flagAcceptor == t.side {
		return nil, false, errBadToken
	}
	header, body := slices.Clone(token[:headerSize]), token[headerSize:]
	extra, rotation := int(binary.BigEndian.Uint16(header[4:])), int(binary.BigEndian.Uint16(header[6:]))%len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	clear(header[6:8])

	if sealed = header[2]&flagSealed != 0; sealed {
		plain, err := decrypt(body, t.key, usage(header[2]))
		if err != nil || len(plain) < extra+headerSize || !bytes.HasSuffix(plain, header) {
			return nil, false, errBadToken
		}
		message = plain[:len(plain)-headerSize-extra]
	} else {
		kind, err := crypto.GetEtype(t.key.KeyType)
		if err != nil || extra > len(body) {
			return nil, false, errBadToken
		}
		message = body[:len(body)-extra]
		clear(header[4:6])
		if !kind.VerifyChecksum(t.key.KeyValue, slices.Concat(message, header), body[len(message):], usage(header[2])) {
			return nil, false, errBadToken
		}
	}
	if binary.BigEndian.Uint32(header[12:]) != t.received {
		return nil, false, errOutOfOrder
	}
	t.received++
	return message, sealed, nil
}
