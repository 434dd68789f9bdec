package format

// ErrUnavailable is wrapped by a [Decoder]'s error if a service that it needs,
// such as a schema registry, is down. The same message may decode later.
var ErrUnavailable error = unavailableError{}

type unavailableError struct{}

func (unavailableError) Error() string { return "service unavailable" }

// Temporary tells a source that does not know this error to try again.
func (unavailableError) Temporary() bool { return true }
