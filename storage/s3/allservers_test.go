//go:build servers && allservers

package s3

import "testing"

func TestRealJobKilledAtEveryStep(t *testing.T) {
	s, _ := start(t)
	killedJobs(t, s, 1)
}
