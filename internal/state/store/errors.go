package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/berth/berth/internal/base/problem"
)

var (
	errAway = problem.New(problem.KindUnavailable, "The database cannot be reached. Try again shortly. "+
		"A change that was under way may have been made, and repeating it with the same requestId is safe.")
	errDisk = problem.New(problem.KindUnavailable, "The database's disk is full or failing. Nothing that was acknowledged is lost. "+
		"Try again once it has room.")
	errReadOnly = problem.New(problem.KindUnavailable, "The database is read-only, as it may be while it fails over. Try again shortly.")
	errDamaged  = problem.New(problem.KindUnavailable, "The database is damaged. An operator should put a backup in its place, with 'berth restore'.")
	errFileGone = problem.New(problem.KindUnavailable, "The database's file was removed, emptied or replaced under the server, which takes "+
		"no more changes. An operator should try 'berth backup' before stopping it, and then restore.")
)

// explain marks the failures that are no fault of Berth's as ones that the caller may be told of.
func explain(err error) error {
	if why := diagnose(err); why != nil {
		return fmt.Errorf("%w (%w)", why, err)
	}
	return err
}

func diagnose(err error) error {
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, syscall.ENOSPC):
		return errDisk
	case errors.Is(err, pgconn.ErrReadOnlyConnection):
		return errReadOnly
	}
	if _, local := errors.AsType[*fs.PathError](err); local {
		return nil
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return diagnoseSQLite(e.Code())
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return diagnosePostgres(e.Code)
	}
	return errAway
}

func diagnoseSQLite(code int) error {
	switch code & 0xff {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return errDisk
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return errDamaged
	}
	return nil
}

func diagnosePostgres(state string) error {
	switch state {
	case "25006": // read_only_sql_transaction
		return errReadOnly
	case "53100": // disk_full
		return errDisk
	case "XX001", "XX002": // data_corrupted, index_corrupted
		return errDamaged
	}
	switch fmt.Sprintf("%.2s", state) {
	case "22", "23", "42", "P0", "XX": // the data, a constraint, the query, a trigger or the server's own bug
		return nil
	}
	return errAway
}
