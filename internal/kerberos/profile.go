package kerberos

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

// aesTypes are the key types whose GSSAPI tokens RFC 4121 defines.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

const maxIncludeDepth = 8

// profile is what we need of krb5.conf. The library's own parser follows no
// include, and fails on settings that Linux distributions ship, such as
// "dns_canonicalize_hostname = fallback".
type profile struct {
	*config.Config
	cache string
}

// relation is a "key = value" line, under a section and any nested groups.
type relation struct {
	path  []string
	value string
}

// loadProfile reads a list of files such as KRB5_CONFIG holds.
func loadProfile(list string) (*profile, error) {
	list = cmp.Or(list, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	files := filepath.SplitList(list)
	var relations []relation
	for _, file := range files {
		if _, err := os.Stat(file); err != nil && len(files) > 1 {
			continue
		}
		more, err := readRelations(file, 0)
		if err != nil {
			return nil, err
		}
		relations = append(relations, more...)
	}
	return newProfile(relations), nil
}

func newProfile(relations []relation) *profile {
	p := &profile{Config: config.New()}
	defaults := &p.LibDefaults
	defaults.DNSLookupKDC, defaults.DefaultTGSEnctypeIDs = true, aesTypes
	kdcs := map[string][]string{}
	for _, r := range slices.Backward(relations) { // the first value of a key wins
		number, err := strconv.Atoi(r.value)
		switch key := strings.Join(r.path, " "); {
		case key == "libdefaults default_ccache_name":
			p.cache = r.value
		case key == "libdefaults dns_lookup_kdc":
			defaults.DNSLookupKDC = slices.Contains([]string{"y", "yes", "true", "t", "1", "on"}, strings.ToLower(r.value))
		case key == "libdefaults udp_preference_limit" && err == nil:
			defaults.UDPPreferenceLimit = number
		case key == "libdefaults clockskew" && err == nil:
			defaults.Clockskew = time.Duration(number) * time.Second
		case len(r.path) == 2 && r.path[0] == "domain_realm":
			p.DomainRealm[strings.ToLower(r.path[1])] = r.value
		case len(r.path) == 3 && r.path[0] == "realms" && r.path[2] == "kdc":
			address := strings.TrimPrefix(strings.TrimPrefix(r.value, "tcp/"), "udp/")
			if _, _, err := net.SplitHostPort(address); err != nil {
				address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
			}
			kdcs[r.path[1]] = append([]string{address}, kdcs[r.path[1]]...)
		}
	}
	for realm, addresses := range kdcs {
		p.Realms = append(p.Realms, config.Realm{Realm: realm, KDC: addresses})
	}
	return p
}

// includedName matches the files that "includedir" reads.
var includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

func readRelations(file string, depth int) ([]relation, error) {
	if depth > maxIncludeDepth {
		return nil, fmt.Errorf("%s: includes nest more than %d deep", file, maxIncludeDepth)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return parseRelations(string(text), func(path string, isDir bool) (all []relation, err error) {
		if !isDir {
			return readRelations(path, depth+1)
		}
		entries, _ := os.ReadDir(path) // a krb5.conf copied into a container leaves its directories behind
		for _, entry := range entries {
			if entry.IsDir() || !includedName.MatchString(entry.Name()) {
				continue
			}
			more, err := readRelations(filepath.Join(path, entry.Name()), depth+1)
			if err != nil {
				return nil, err
			}
			all = append(all, more...)
		}
		return all, nil
	})
}

var trailingComment = regexp.MustCompile(`(^|\s)[#;].*`)

func parseRelations(text string, include func(path string, isDir bool) ([]relation, error)) ([]relation, error) {
	var relations []relation
	var path []string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSpace(trailingComment.ReplaceAllString(line, ""))
		key, value, assigns := strings.Cut(line, "=")
		key, value = strings.Trim(key, "* \t"), strings.Trim(value, "\"* \t")
		switch words := strings.Fields(line); {
		case len(words) > 1 && (words[0] == "include" || words[0] == "includedir"):
			more, err := include(strings.TrimSpace(line[len(words[0]):]), words[0] == "includedir")
			if err != nil {
				return nil, err
			}
			relations = append(relations, more...)
		case strings.HasPrefix(line, "["):
			path = []string{strings.Trim(line, "[]* \t")}
		case strings.HasPrefix(line, "}") && len(path) > 1:
			path = path[:len(path)-1]
		case assigns && (value == "{" || value == "" && len(path) == 1 && path[0] == "realms"):
			path = append(path, key) // a realm's brace may be on the next line
		case assigns && len(path) <= 2:
			relations = append(relations, relation{append(slices.Clone(path), key), value})
		}
	}
	return relations, nil
}
