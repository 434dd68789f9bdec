package keystore

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"
)

// Identity reads a client's key and certificates from a file. As in Java, an empty
// keyPassword means that the key has the store's.
func Identity(path, storePassword, keyPassword string) (identity tls.Certificate, err error) {
	keyPassword = cmp.Or(keyPassword, storePassword)
	data, err := os.ReadFile(path)
	switch {
	case err != nil:
		return identity, err
	case bytes.HasPrefix(data, jksMagic):
		identity, err = jksIdentity(data, storePassword, keyPassword)
	case bytes.Contains(data, []byte("-----BEGIN ")):
		identity, err = IdentityFromPEM(string(data), keyPassword)
	default:
		identity, err = pkcs12Identity(data, storePassword)
	}
	if err != nil {
		return identity, fmt.Errorf("key store %s: %w", path, err)
	}
	return identity, nil
}

func jksIdentity(data []byte, storePassword, keyPassword string) (identity tls.Certificate, err error) {
	store := jks.New(jks.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(storePassword)); err != nil {
		return identity, fmt.Errorf("it is damaged, or its password is wrong: %w", err)
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return identity, fmt.Errorf("the password of key %s is wrong: %w", alias, err)
		}
		for _, c := range entry.CertificateChain {
			identity.Certificate = append(identity.Certificate, c.Content)
		}
		identity.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		return identity, err
	}
	return identity, errors.New("it holds no private key")
}

func pkcs12Identity(data []byte, password string) (identity tls.Certificate, err error) {
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return identity, fmt.Errorf("it is neither JKS nor PEM, and as PKCS #12: %w", err)
	}
	identity = tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
	for _, c := range issuers {
		identity.Certificate = append(identity.Certificate, c.Raw)
	}
	return identity, nil
}

// IdentityFromPEM is [Identity] for PEM text, which may have lost its line breaks.
func IdentityFromPEM(text, password string) (tls.Certificate, error) {
	data := tidyPEM(text)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("decrypt the key with ssl.key.password: %w", err)
		}
		plain, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return tls.Certificate{}, err
		}
		return tls.X509KeyPair(data, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: plain}))
	}
	return tls.X509KeyPair(data, data)
}

var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)([^-]*)(-----END [A-Z0-9 ]+-----)`)

// tidyPEM restores the line breaks that PEM loses in an option's value.
func tidyPEM(text string) (tidy []byte) {
	for _, block := range pemBlock.FindAllStringSubmatch(strings.ReplaceAll(text, `\n`, "\n"), -1) {
		tidy = fmt.Appendf(tidy, "%s\n%s\n%s\n", block[1], strings.Join(strings.Fields(block[2]), "\n"), block[3])
	}
	return tidy
}
