package format

import "errors"

// ErrUnavailable is wrapped by a [Decoder]'s error if a service that it needs,
// such as a schema registry, is down. The same message may decode later.
var ErrUnavailable = errors.New("service unavailable")
