package keystore

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"
)

// The store holds one self-signed certificate, which "keytool -importcert" put there.
const (
	jksPath  = "testdata/trust.jks"
	password = "test-only"
)

func testStore(t testing.TB) ([]byte, *x509.Certificate) {
	t.Helper()
	data, err := os.ReadFile(jksPath)
	if err != nil {
		t.Fatal(err)
	}
	certificates, err := parseJKS(data, password)
	if err != nil || len(certificates) != 1 || certificates[0].Subject.CommonName != "localhost" {
		t.Fatalf("got %v, %v", certificates, err)
	}
	return data, certificates[0]
}

func TestEachFormatGivesTheSamePool(t *testing.T) {
	data, certificate := testStore(t)
	p12, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, password)
	if err != nil {
		t.Fatal(err)
	}
	want, err := Trusted(jksPath, "")
	if err != nil {
		t.Fatal(err)
	}
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	for name, store := range map[string][]byte{"JKS": data, "PKCS #12": p12, "PEM": []byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))} {
		if got, err := parse(store, password); err != nil || !got.Equal(want) {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := parse(store, "wrong"); name != "PEM" && (err == nil || !strings.Contains(err.Error(), "password")) {
			t.Errorf("%s with a wrong password: got %v", name, err)
		}
	}
	for n := range data {
		if _, err := parse(data[:n], ""); err == nil {
			t.Errorf("read a store from %d of its %d bytes", n, len(data))
		}
	}
}

func FuzzParseJKS(f *testing.F) {
	data, _ := testStore(f)
	f.Add(data[len(jksMagic):])
	f.Fuzz(func(t *testing.T, rest []byte) {
		if pool, err := parse(append([]byte(string(jksMagic)), rest...), ""); (pool == nil) == (err == nil) {
			t.Fatalf("got %v, %v", pool, err)
		}
	})
}
