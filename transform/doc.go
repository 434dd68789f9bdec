// Package transform changes rows on their way from a source to a table.
//
// [Select], [With], [Rename], [Cast], [Drop] and [Filter] take expressions,
// which are built from [Col], [Lit], [Call] and the methods of [Expr]. They
// follow SQL's rules for NULL and Flink's for types, and work on whole
// columns. An expression is checked when its transform is opened, before any
// row moves; a value that it fails on later makes that row a bad record.
//
// [MapRows], [FilterRows] and [MapBatches] run Go functions of your own, and
// [Lookup] joins each row with a table that is held in memory and reloaded in
// the background.
//
// Every timestamp is a reading of the wall clock in the pipeline's zone.
package transform
