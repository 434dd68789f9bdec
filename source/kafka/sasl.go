package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/saslauthenticate"
	"github.com/segmentio/kafka-go/protocol/saslhandshake"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"github.com/hivepipe/hivepipe/internal/kerberos"
)

// SASL is a way to log in to brokers. With the zero value there is no login.
// Printing one shows no secret.
type SASL struct {
	mechanism string
	start     func(ctx context.Context, address string) (first []byte, next saslStep, err error)
}

// saslStep answers a challenge. When it is done, a response that is not nil
// is still to be sent.
type saslStep func(challenge []byte) (response []byte, done bool, err error)

// String returns the mechanism's name, such as "SCRAM-SHA-512".
func (s SASL) String() string { return s.mechanism }

// Plain logs in by sending the password, which only TLS keeps from eavesdroppers.
func Plain(user, password string) SASL {
	return saslOf(plain.Mechanism{Username: user, Password: password})
}

// SCRAM256 logs in with SCRAM-SHA-256.
func SCRAM256(user, password string) SASL { return scramOf(scram.SHA256, user, password) }

// SCRAM512 logs in with SCRAM-SHA-512.
func SCRAM512(user, password string) SASL { return scramOf(scram.SHA512, user, password) }

func scramOf(algorithm scram.Algorithm, user, password string) SASL {
	mechanism, err := scram.Mechanism(algorithm, user, password)
	if err != nil { // which quotes the password
		return SASL{algorithm.Name(), func(context.Context, string) ([]byte, saslStep, error) {
			return nil, nil, fatalf("the user name or password has a character that SCRAM forbids")
		}}
	}
	return saslOf(mechanism)
}

func saslOf(mechanism sasl.Mechanism) SASL {
	return SASL{mechanism.Name(), func(ctx context.Context, _ string) ([]byte, saslStep, error) {
		machine, first, err := mechanism.Start(ctx)
		return first, func(challenge []byte) ([]byte, bool, error) {
			done, response, err := machine.Next(ctx, challenge)
			switch {
			case err != nil:
				return nil, false, fatalError{err}
			case done:
				return nil, true, nil
			}
			return response, false, nil
		}, err
	}}
}

// KerberosConfig says who to log in as. Its fields are strings: a Principal
// with the path of its Keytab, or the path of a ticket Cache, and optionally
// that of a Krb5Conf. The zero value uses the tickets that kinit left. Packages
// hive, hdfs and kafka share the type, so one value serves all three.
type KerberosConfig = kerberos.Config

// Kerberos logs in with GSSAPI, and gets new tickets as they expire. service is
// the first part of the brokers' principals. Empty means "kafka".
func Kerberos(config KerberosConfig, service string) SASL {
	login := kerberos.New(config)
	classify := func(err error) error {
		if errors.Is(err, kerberos.ErrRefused) {
			return fatalError{err}
		}
		return err
	}
	return SASL{kerberos.Mechanism, func(ctx context.Context, address string) ([]byte, saslStep, error) {
		session, first, err := login.Start(ctx, cmp.Or(service, "kafka")+"/_HOST", address, kerberos.Authentication)
		return first, func(challenge []byte) ([]byte, bool, error) {
			response, done, err := session.Step(challenge)
			return response, done, classify(err)
		}, classify(err)
	}}
}

// authenticate logs a new connection in. The Transport could do this, but it
// sets no deadline, never sends the last message of GSSAPI, and would wait for
// an answer to it that brokers before 1.0 do not give.
func (s SASL) authenticate(ctx context.Context, raw net.Conn, address, clientID string) error {
	conn := protocol.NewConn(raw, clientID)
	reply, err := conn.RoundTrip(new(apiversions.Request))
	if err != nil {
		return err
	}
	versions := map[protocol.ApiKey]int16{}
	for _, v := range reply.(*apiversions.Response).ApiKeys {
		key := protocol.ApiKey(v.ApiKey)
		versions[key] = key.SelectVersion(v.MinVersion, v.MaxVersion)
	}
	conn.SetVersions(versions)
	if reply, err = conn.RoundTrip(&saslhandshake.Request{Mechanism: s.mechanism}); err != nil {
		return err
	}
	if offer := reply.(*saslhandshake.Response); offer.ErrorCode != 0 {
		return fatalf("the listener offers [%s]: %w", strings.Join(offer.Mechanisms, ", "), brokerError(offer.ErrorCode))
	}

	bare := versions[protocol.SaslHandshake] == 0 // tokens travel outside Kafka's protocol
	token, next, err := s.start(ctx, address)
	for done := false; err == nil; {
		if done && bare {
			_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
			return err
		}
		reply, err = conn.RoundTrip(&saslauthenticate.Request{AuthBytes: token})
		if bare && errors.Is(err, io.EOF) {
			return kafkago.SASLAuthenticationFailed // it has no other way to say so
		} else if err != nil {
			return err
		}
		answer := reply.(*saslauthenticate.Response)
		if answer.ErrorCode != 0 {
			return fmt.Errorf("%s: %w", answer.ErrorMessage, brokerError(answer.ErrorCode))
		}
		if done {
			return nil
		}
		if token, done, err = next(answer.AuthBytes); done && token == nil {
			break
		}
	}
	return err
}
