//go:build pins

// Package pins is never built. It only keeps a requirement in go.mod.
//
// xitongsys/parquet-go brings in a genproto from before that module was split,
// which makes gRPC's imports ambiguous in every module that uses hivepipe.
package pins

import _ "google.golang.org/genproto/protobuf/api" // any version since the split will do
