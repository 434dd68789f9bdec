package kerberos

import (
	"fmt"
	"strings"
)

// Protection is what SASL does for the messages after its handshake. The
// levels rise in order, and each is its bit in the handshake.
type Protection byte

// The levels of protection.
const (
	Authentication Protection = 1 << iota // auth: nothing
	Integrity                             // auth-int: signs them
	Privacy                               // auth-conf: encrypts them
)

// String returns Hadoop's name for the level.
func (p Protection) String() string {
	switch {
	case p >= Privacy:
		return "privacy"
	case p >= Integrity:
		return "integrity"
	}
	return "authentication"
}

// ParseProtection returns the lowest level that a list such as
// hadoop.rpc.protection allows, in Hadoop's names or SASL's. An empty list
// allows [Authentication].
func ParseProtection(list string) (Protection, error) {
	var allowed Protection
	for name := range strings.SplitSeq(list, ",") {
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "":
		case "authentication", "auth":
			allowed |= Authentication
		case "integrity", "auth-int":
			allowed |= Integrity
		case "privacy", "auth-conf":
			allowed |= Privacy
		default:
			return 0, fmt.Errorf("protection %q is none of authentication, integrity and privacy", name)
		}
	}
	return max(allowed&-allowed, Authentication), nil
}
