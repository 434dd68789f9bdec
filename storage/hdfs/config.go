package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/hivepipe/hivepipe/internal/hadoopconf"
	"github.com/hivepipe/hivepipe/internal/kerberos"
)

// KerberosConfig says who to log in as. Its fields are strings: a Principal
// with the path of its Keytab, or the path of a ticket Cache, and optionally
// that of a Krb5Conf. The zero value uses the tickets that kinit left. Packages
// hive, hdfs and kafka share the type, so one value serves all three.
type KerberosConfig = kerberos.Config

// Config describes how to reach HDFS. The zero value does as the hdfs command would.
type Config struct {
	// ConfDir holds core-site.xml and hdfs-site.xml. The directory that
	// HADOOP_CONF_DIR names, or else HADOOP_HOME/etc/hadoop, stands in for a
	// file that it lacks. A location with a host and port needs neither file.
	ConfDir string
	// User is who to act as without Kerberos. By default it is
	// HADOOP_USER_NAME, and then this process's user.
	User string
	// Kerberos is the login to use if core-site.xml asks for Kerberos. Where
	// no file says either way, setting any field asks for it.
	Kerberos KerberosConfig
	// Timeout bounds each call to a NameNode, retries and failover included,
	// and each wait for a DataNode. Zero means one minute.
	Timeout time.Duration
}

// settings are a Config and its site files, checked.
type settings struct {
	site    hadoopconf.Conf
	user    string
	timeout time.Duration

	login          *kerberos.Login // nil without Kerberos
	callProtection kerberos.Protection
	dataProtection string // empty if DataNodes need no SASL
	encryptData    bool

	dataNodeByName bool
	replication    int   // zero leaves it to the NameNode
	blockSize      int64 // likewise
	leaseRenewal   time.Duration
}

// invalid marks settings that can never work. It keeps only the cause's text,
// or a missing ConfDir would pass for a missing file.
func invalid(err error) error { return fmt.Errorf("%w: %s", fs.ErrInvalid, err.Error()) }

func (c Config) settings() (*settings, error) {
	site, err := c.loadSite()
	if err != nil {
		return nil, invalid(err)
	}
	s := &settings{site: site, timeout: cmp.Or(c.Timeout, time.Minute)}
	errs := []error{c.Kerberos.Validate(), s.secure(c)}
	if c.Timeout < 0 {
		errs = append(errs, fmt.Errorf("Timeout %v is negative", c.Timeout)) //nolint:staticcheck // it names a field
	}
	s.dataNodeByName, err = site.Bool("dfs.client.use.datanode.hostname")
	errs = append(errs, err)
	replication, err := site.Size("dfs.replication")
	s.replication, errs = int(replication), append(errs, err)
	s.blockSize, err = site.Size("dfs.blocksize")
	errs = append(errs, err)
	// After a minute without renewal another client may take a file over.
	hardLimit, err := site.Duration("dfs.namenode.lease-hard-limit-sec", time.Second)
	s.leaseRenewal = min(cmp.Or(hardLimit, time.Minute), time.Minute) / 4
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, invalid(err)
	}
	return s, nil
}

func (c Config) loadSite() (hadoopconf.Conf, error) {
	if _, err := hadoopconf.Load(c.ConfDir); err != nil {
		return nil, err
	}
	return hadoopconf.LoadFiles(hadoopconf.Find(c.ConfDir, "core-site.xml", "hdfs-site.xml")...)
}

// secure settles who we are, and what protects our calls and data.
func (s *settings) secure(c Config) error {
	var errs [5]error
	method := strings.ToLower(s.site["hadoop.security.authentication"])
	switch {
	case method == "kerberos" || method == "" && c.Kerberos != KerberosConfig{}:
		s.login = kerberos.New(c.Kerberos)
		s.user = "kerberos" // the library wants a name, which the NameNode is never told
	case method == "simple" || method == "":
		if s.user = cmp.Or(c.User, os.Getenv("HADOOP_USER_NAME")); s.user == "" {
			current, err := user.Current()
			if err != nil {
				return fmt.Errorf("set User or HADOOP_USER_NAME: %w", err)
			}
			s.user = current.Username
		}
	default:
		errs[0] = fmt.Errorf("hadoop.security.authentication: %q is neither simple nor kerberos", method)
	}
	protection := func(key string) (kerberos.Protection, error) {
		p, err := kerberos.ParseProtection(s.site[key])
		if err != nil {
			return 0, fmt.Errorf("%s: %w", key, err)
		}
		return p, nil
	}
	s.callProtection, errs[1] = protection("hadoop.rpc.protection")
	data, err := protection("dfs.data.transfer.protection")
	if errs[2] = err; s.login != nil && s.site["dfs.data.transfer.protection"] != "" {
		s.dataProtection = data.String()
	}
	if s.encryptData, errs[3] = s.site.Bool("dfs.encrypt.data.transfer"); s.encryptData {
		s.dataProtection = kerberos.Privacy.String()
	}
	if s.login == nil && (s.callProtection > kerberos.Authentication || data > kerberos.Authentication && !s.encryptData) {
		errs[4] = errors.New("hadoop.rpc.protection or dfs.data.transfer.protection asks for more than authentication, " +
			"which takes Kerberos, and hadoop.security.authentication is not kerberos")
	}
	return errors.Join(errs[:]...)
}

// needsDataSASL reports whether data is to be signed or encrypted by means that
// a DataNode on a privileged port lacks.
func (s *settings) needsDataSASL() bool {
	return s.dataProtection != "" && s.dataProtection != kerberos.Authentication.String() && !s.encryptData
}

// defaultAuthority returns the authority of fs.defaultFS.
func (s *settings) defaultAuthority() (string, error) {
	uri := s.site.Get("fs.defaultFS", "fs.default.name")
	scheme, rest, _ := strings.Cut(uri, "://")
	if authority, _, _ := strings.Cut(rest, "/"); strings.EqualFold(scheme, "hdfs") && authority != "" {
		return authority, nil
	}
	return "", invalid(fmt.Errorf("the location names no NameNode and fs.defaultFS is %q; set ConfDir or HADOOP_CONF_DIR", uri))
}

// nameNodes returns the addresses that serve an authority, and their principal.
func (s *settings) nameNodes(authority string) (addresses []string, principal string, err error) {
	const addressKey, principalKey = "dfs.namenode.rpc-address", "dfs.namenode.kerberos.principal"
	// Hadoop's own paths keep a port that was written after a nameservice.
	service, _, _ := strings.Cut(authority, ":")
	principal = s.site.Get(principalKey+"."+service, principalKey)
	for _, id := range s.site.List("dfs.ha.namenodes." + service) {
		key := addressKey + "." + service + "." + id
		if s.site[key] == "" {
			return nil, "", invalid(fmt.Errorf("nameservice %s has no %s", service, key))
		}
		addresses = append(addresses, withPort(s.site[key]))
	}
	if addresses == nil {
		addresses = []string{withPort(cmp.Or(s.site[addressKey+"."+service], authority))}
	}
	return addresses, principal, nil
}

func withPort(address string) string {
	if _, _, err := net.SplitHostPort(address); err == nil {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), "8020")
}
