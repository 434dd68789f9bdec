// Package keystore reads the trust stores and key stores that Java programs are
// set up with. Each may be JKS, PKCS #12 or PEM, whatever its name says.
package keystore

import (
	"bytes"
	"crypto/sha1" // the format's own checksum
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"unicode/utf16"

	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"
)

// Trusted reads the certificates of a trust store. As in Java, a JKS file needs
// no password, and is checked against one that is given.
func Trusted(path, password string) (*x509.CertPool, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("trust store: %w", err)
	}
	pool, err := parse(data, password)
	if err != nil {
		return nil, fmt.Errorf("trust store %s: %w", path, err)
	}
	return pool, nil
}

// TrustedFromPEM is [Trusted] for PEM text, which may have lost its line breaks.
func TrustedFromPEM(text string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(tidyPEM(text)) {
		return nil, errors.New("it holds no PEM certificate")
	}
	return pool, nil
}

var jksMagic = []byte{0xfe, 0xed, 0xfe, 0xed}

func parse(data []byte, password string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	var certificates []*x509.Certificate
	var err error
	switch {
	case bytes.HasPrefix(data, jksMagic):
		certificates, err = parseJKS(data, password)
	case pool.AppendCertsFromPEM(bytes.TrimPrefix(data, []byte("\ufeff"))):
		return pool, nil
	default:
		if certificates, err = pkcs12.DecodeTrustStore(data, password); err != nil {
			err = fmt.Errorf("it is neither JKS nor PEM, and as PKCS #12: %w", err)
		}
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	if err != nil {
		return nil, err
	}
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool, nil
}

// parseJKS returns the trusted certificates and, as Java does, the first
// certificate of each private key.
func parseJKS(data []byte, password string) (certificates []*x509.Certificate, err error) {
	const privateKey, trusted = 1, 2
	damaged := errors.New("it is damaged")
	s := cryptobyte.String(data[len(jksMagic):])
	var version, entries uint32
	if !s.ReadUint32(&version) || !s.ReadUint32(&entries) || version != 2 {
		return nil, errors.New("it is not version 2 of JKS")
	}
	var skipped cryptobyte.String
	var blob []byte
	readBlob := func() bool {
		var size uint32
		return s.ReadUint32(&size) && s.ReadBytes(&blob, int(size))
	}
	for range entries {
		tag, chain := uint32(0), uint32(1)
		const date = 8
		ok := s.ReadUint32(&tag) && s.ReadUint16LengthPrefixed(&skipped) && s.Skip(date)
		if !ok || tag != trusted && (tag != privateKey || !readBlob() || !s.ReadUint32(&chain)) {
			return nil, damaged
		}
		for i := range chain {
			if !s.ReadUint16LengthPrefixed(&skipped) || !readBlob() {
				return nil, damaged
			}
			// A store copied from the JDK's has old roots that Go will not parse.
			if c, err := x509.ParseCertificate(blob); err == nil && i == 0 {
				certificates = append(certificates, c)
			}
		}
	}
	if len(s) != sha1.Size {
		return nil, damaged
	}
	if password != "" && !bytes.Equal(s, jksChecksum(data[:len(data)-sha1.Size], password)) {
		return nil, errors.New("the password is wrong, or the file was changed")
	}
	return certificates, nil
}

func jksChecksum(body []byte, password string) []byte {
	var salted []byte
	for _, unit := range utf16.Encode([]rune(password)) {
		salted = binary.BigEndian.AppendUint16(salted, unit)
	}
	sum := sha1.Sum(append(append(salted, "Mighty Aphrodite"...), body...))
	return sum[:]
}
