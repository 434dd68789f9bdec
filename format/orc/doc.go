// Package orc writes and reads Apache ORC files as Arrow batches, in pure Go.
//
// To write a file, give [Format.CreateArrow] an Arrow schema or [Format.Create]
// a Hive one, write batches and close. To read one, [Open] it and range over
// [Reader.Batches]. Types are Hive's, and [catalog.Type.Arrow] gives the Arrow
// type of each.
//
// The files open in Hive 1.2 and later, in Spark, and in Apache ORC's Java and
// C++ libraries. They have row indexes and statistics by which those readers
// skip data. The reader takes formats 0.11 and 0.12 under every codec, streams
// them in bounded memory, and reports damage as an error that names the file.
//
// A timestamp is a reading of a wall clock, and shows the same digits in
// whichever zone it is read.
//
// A [Format] is also a [format.FileFormat], with which many goroutines encode
// stripes for one file, and a [format.Concatenator], which merges files without
// decoding them.
package orc
