package kerberos

import (
	"bytes"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func aesKey(fill byte) types.EncryptionKey {
	return types.EncryptionKey{KeyType: aesTypes[0], KeyValue: bytes.Repeat([]byte{fill}, 32)}
}

// acceptance returns the reply of a server that holds key and has read sent.
func acceptance(key types.EncryptionKey, sent types.Authenticator, subkey types.EncryptionKey) []byte {
	tagged := func(v any, tag int) []byte { return asn1tools.AddASNAppTag(must(asn1.Marshal(v)), tag) }
	proof := tagged(struct {
		Time     time.Time           `asn1:"generalized,explicit,tag:0"`
		Micros   int                 `asn1:"explicit,tag:1"`
		Subkey   types.EncryptionKey `asn1:"optional,explicit,tag:2"`
		Sequence int                 `asn1:"explicit,tag:3"`
	}{sent.CTime, sent.Cusec, subkey, 77}, 27)
	reply := tagged(struct {
		Version int                 `asn1:"explicit,tag:0"`
		Kind    int                 `asn1:"explicit,tag:1"`
		Proof   types.EncryptedData `asn1:"explicit,tag:2"`
	}{5, 15, must(crypto.GetEncryptedData(proof, key, keyusage.AP_REP_ENCPART, 0))}, 15)
	return asn1tools.AddASNAppTag(append([]byte(replyPrefix), reply...), 0)
}

func begin(least Protection) *Session {
	t := ticket{holder: principal{"loader", "R"}, key: aesKey(1)}
	t.SName = principal{name: "hive/host"}.wire()
	s, _, err := start(t, least)
	return must(s, err)
}

// shake runs a handshake with a server that picks a subkey, and returns both sides.
func shake(least Protection, offer byte) (*Session, *tokens, error) {
	s := begin(least)
	if _, _, err := s.Step(acceptance(aesKey(1), s.sent, aesKey(2))); err != nil {
		return nil, nil, err
	}
	server := &tokens{key: aesKey(2), subkey: flagSubkey, side: flagAcceptor, sent: 77, received: uint32(s.sent.SeqNumber)}
	choice, _, err := s.Step(must(server.wrap([]byte{offer, 1, 0, 0}, false)))
	if err == nil {
		_, _, err = server.unwrap(choice)
	}
	return s, server, err
}

func TestProtectionIsTheHighestOfferedAndNeverBelowTheLeast(t *testing.T) {
	for _, c := range []struct {
		least string
		offer byte
		want  Protection
	}{
		{"", 1, Authentication}, {"", 7, Privacy}, {"auth", 2, Integrity}, {"privacy, Authentication", 1, Authentication},
		{"integrity", 1, 0}, {"auth-conf", 3, 0},
	} {
		s, _, err := shake(must(ParseProtection(c.least)), c.offer)
		if c.want == 0 && !errors.Is(err, ErrRefused) || c.want != 0 && (err != nil || s.Protection() != c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAServerMustProveItself(t *testing.T) {
	earlier := begin(Authentication).sent
	earlier.CTime = earlier.CTime.Add(-time.Second)
	s := begin(Authentication)
	for name, reply := range map[string][]byte{
		"no reply":          nil,
		"another key":       acceptance(aesKey(9), s.sent, types.EncryptionKey{}),
		"an earlier answer": acceptance(aesKey(1), earlier, types.EncryptionKey{}),
	} {
		if _, _, err := s.Step(reply); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	if _, err := s.Wrap([]byte("secret")); err == nil {
		t.Error("a message was wrapped before the handshake was done")
	}
}

func TestTokensAreCheckedAndCounted(t *testing.T) {
	text := []byte("the quick brown fox")
	for _, level := range []Protection{Integrity, Privacy} {
		s, server, err := shake(level, byte(level))
		if err != nil {
			t.Fatal(err)
		}
		sent := must(s.Wrap(text))
		if got, _, err := server.unwrap(sent); err != nil || !bytes.Equal(got, text) || bytes.Contains(sent, text) == (level == Privacy) {
			t.Errorf("%v: sent %q, which reads as %q, %v", level, sent, got, err)
		}

		token := must(server.wrap(text, level == Privacy))
		for i := range token {
			damaged := slices.Clone(token)
			damaged[i] ^= 1
			if _, err := s.Unwrap(damaged); err == nil {
				t.Fatalf("%v: damage to byte %d passed", level, i)
			}
			if _, err := s.Unwrap(token[:i]); err == nil {
				t.Fatalf("%v: the first %d bytes passed", level, i)
			}
		}
		// Windows rotates what follows the header.
		cut := len(token) - 12
		token = slices.Concat(token[:headerSize], token[cut:], token[headerSize:cut])
		binary.BigEndian.PutUint16(token[6:], 12)
		if got, err := s.Unwrap(token); err != nil || !bytes.Equal(got, text) {
			t.Errorf("%v: got %q, %v", level, got, err)
		}
		if _, err := s.Unwrap(token); !errors.Is(err, errOutOfOrder) {
			t.Errorf("%v: a repeated token gave %v", level, err)
		}
		if _, err := s.Unwrap(must(server.wrap(text, false))); (err != nil) != (level == Privacy) {
			t.Errorf("%v: a token that is only signed gave %v", level, err)
		}
	}
}

func FuzzServerMessages(f *testing.F) {
	server := tokens{key: aesKey(1), side: flagAcceptor}
	f.Add(must(server.wrap([]byte("text"), true)))
	server.sent = 0
	f.Add(must(server.wrap([]byte("text"), false)))
	f.Add(acceptance(aesKey(1), types.Authenticator{CTime: time.Unix(0, 0).UTC()}, aesKey(2)))
	f.Fuzz(func(t *testing.T, token []byte) {
		s := begin(Authentication)
		if _, _, err := s.Step(token); err == nil {
			t.Fatal("the handshake went on")
		}
		if got, _, err := s.tokens.unwrap(token); err == nil && string(got) != "text" {
			t.Fatalf("%q passed", got)
		}
	})
}
