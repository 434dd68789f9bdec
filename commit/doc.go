// Package commit makes staged files part of a table exactly once, and says
// when a partition is complete.
//
// Every table has a journal under its own location, shared by all its
// writers. A writer claims the splits that it will read, stages files, and
// commits them in one journal entry with the positions after their rows:
//
//	table, err := commit.Open(ctx, cat, "web.clicks", commit.Options{})
//	w, err := table.Claim(ctx, commit.Claim{Splits: splits})
//	err = reader.Assign(ctx, w.Splits())
//	// Write batches to a sink on w, and then at each checkpoint:
//	_, err = w.Commit(ctx, commit.Checkpoint{Files: files, Progress: tracker.Take()})
//	_, err = w.Complete(ctx, reader)
//
// Recovery is always the same. After an error from Commit that is [Transient]
// or wraps [ErrFenced], drop what is in memory, claim again, and read from the
// positions that the new writer gives.
//
// [Admin] reports on a journal and changes it, from any process.
package commit
