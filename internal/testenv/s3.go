package testenv

import (
	"fmt"
	"strconv"
)

// SeaweedFS is an S3-compatible store.
var SeaweedFS = Conda{Name: "seaweedfs", Packages: []string{"seaweedfs=4.18"}}

// S3 is an object store with no buckets, and one user who may do anything.
type S3 struct {
	*Process
	Endpoint, AccessKey, SecretKey string
}

// StartS3 starts a store. It needs SeaweedFS.
func StartS3(t T) *S3 {
	t.Helper()
	dir, port := t.TempDir(), Port(t)
	s := &S3{Endpoint: "http://" + Addr(port), AccessKey: "tester", SecretKey: "tester-secret"}
	users := WriteFile(t, dir, "users.json", fmt.Sprintf(`{"identities": [{"name": "tester",
		"credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List", "Tagging"]}]}`,
		s.AccessKey, s.SecretKey))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-master.telemetry=false", "-master.raftHashicorp",
		"-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=" + users, "-s3.port=" + strconv.Itoa(port), "-s3.port.iceberg=0",
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, fmt.Sprintf("-%s=%d", name, Port(t)))
	}
	s.Process = Start(t, SeaweedFS.Command(t, "weed", args...))
	s.WaitPort(port)
	return s
}
