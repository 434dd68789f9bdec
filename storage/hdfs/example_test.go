package hdfs_test

import (
	"context"
	"fmt"

	"github.com/hivepipe/hivepipe/storage"
	"github.com/hivepipe/hivepipe/storage/hdfs"
)

// A setting that can never work is told apart from a cluster that is down.
func Example() {
	fsys := hdfs.New(hdfs.Config{
		Kerberos: hdfs.KerberosConfig{Principal: "loader@EXAMPLE.COM", Keytab: "/etc/security/loader.keytab"},
	})
	defer fsys.Close()

	err := fsys.MkdirAll(context.Background(), "hdfs://estate/warehouse/clicks/hr=12:00")
	fmt.Println(err)
	fmt.Println("worth retrying:", storage.Transient(err))
	// Output:
	// mkdir hdfs://estate/warehouse/clicks/hr=12:00: invalid argument: a path in HDFS is UTF-8 with no colon
	// worth retrying: false
}
