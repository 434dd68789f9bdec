package kerberos

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
)

// fromKeytab logs in, and returns a ticket-granting ticket.
func fromKeytab(c Config, profile *profile) (ticket, error) {
	keys := keytab.New()
	if err := decodeFile(strings.TrimPrefix(c.Keytab, "FILE:"), keys.Unmarshal); err != nil {
		return ticket{}, refuse("keytab %s: %v", c.Keytab, err)
	}
	var held []principal
	keyTypes := map[principal][]int32{}
	for _, entry := range keys.Entries {
		p := principal{strings.Join(entry.Principal.Components, "/"), entry.Principal.Realm}
		if keyTypes[p] == nil {
			held = append(held, p)
		}
		keyTypes[p] = append(keyTypes[p], entry.Key.KeyType)
	}
	matches := slices.DeleteFunc(slices.Clone(held), func(p principal) bool { return !p.matches(c.Principal) })
	if len(matches) != 1 {
		return ticket{}, refuse("Principal %q must name one of those in keytab %s, which holds %v", c.Principal, c.Keytab, held)
	}
	user := matches[0]

	// Offered any other type, the KDC may answer under a key that we lack.
	profile.LibDefaults.DefaultTktEnctypeIDs = slices.DeleteFunc(slices.Clone(aesTypes), func(id int32) bool {
		return !slices.Contains(keyTypes[user], id)
	})
	if len(profile.LibDefaults.DefaultTktEnctypeIDs) == 0 {
		return ticket{}, refuse("keytab %s has no AES key for %s", c.Keytab, user)
	}
	// Active Directory does not answer the library's offer of FAST.
	kdc := client.NewWithKeytab(user.name, user.realm, keys, profile.Config, client.DisablePAFXFAST(true))
	request, err := messages.NewASReqForTGT(user.realm, profile.Config, user.wire())
	if err != nil {
		return ticket{}, err
	}
	reply, err := kdc.ASExchange(user.realm, request, 0)
	if err != nil {
		return ticket{}, kdcError("log in as "+user.String(), err)
	}
	return granted(user, reply.KDCRepFields), nil
}

// fromCache returns the ticket-granting ticket in the cache.
func fromCache(c Config, profile *profile) (ticket, error) {
	uid := strconv.Itoa(os.Getuid())
	byDefault := strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid, "%{TEMP}", "/tmp").
		Replace(cmp.Or(profile.cache, "/tmp/krb5cc_%{uid}"))
	name := strings.TrimPrefix(cmp.Or(c.Cache, os.Getenv("KRB5CCNAME"), byDefault), "FILE:")
	// One letter before the colon is a Windows drive.
	if kind, _, ok := strings.Cut(name, ":"); ok && len(kind) > 1 && !strings.Contains(kind, "/") {
		return ticket{}, refuse("ticket cache %s is not a file: set a Keytab, or run kinit with KRB5CCNAME=FILE:<path>", name)
	}
	var cache credentials.CCache
	if err := decodeFile(name, cache.Unmarshal); err != nil {
		return ticket{}, refuse("ticket cache %s: %v; set a Keytab, or run kinit", name, err)
	}
	user := principal{cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()}
	if !user.matches(c.Principal) {
		return ticket{}, refuse("ticket cache %s belongs to %s, not to %s", name, user, c.Principal)
	}
	entry, ok := cache.GetEntry(principal{name: "krbtgt/" + user.realm}.wire())
	if !ok || time.Now().After(entry.EndTime) {
		return ticket{}, refuse("the login of %s in ticket cache %s has expired; set a Keytab, or run kinit", user, name)
	}
	t := ticket{holder: user, key: entry.Key}
	if err := t.Unmarshal(entry.Ticket); err != nil {
		return ticket{}, refuse("ticket cache %s: %v", name, errDamaged)
	}
	return t, nil
}

// matches reports whether p is one that a [Config.Principal] names.
func (p principal) matches(pattern string) bool {
	want := parsePrincipal(pattern)
	if want.realm != "" && want.realm != p.realm {
		return false
	}
	if service, wild := strings.CutSuffix(want.name, "/_HOST"); wild {
		// The host's name may lack its domain.
		host, err := os.Hostname()
		return err == nil && strings.HasPrefix(p.name+".", service+"/"+strings.ToLower(host)+".")
	}
	return want.name == "" || want.name == p.name
}

var errDamaged = errors.New("the file is damaged, or of another kind")

// decodeFile reads a file of secrets. The library's decoders panic on a short
// file, and quote its bytes, keys and all, in their errors.
func decodeFile(path string, decode func([]byte) error) (err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	defer func() {
		if recover() != nil || err != nil {
			err = errDamaged
		}
	}()
	return decode(slices.Clip(data))
}
