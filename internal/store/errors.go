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

	"github.com/berth/berth/internal/problem"
)

var (
	errAway = problem.New(problem.KindUnavailable, "The database cannot be reached. Try again shortly. "+
		"A change that was under way may have been made, and repeating it with the same requestId is safe.")
	errDisk = problem.New(problem.KindUnavailable, "The database's disk is full or failing. Nothing that was acknowledged is lost. Try again once it has room.")
)

// explain marks the failures that are no fault of Berth's, and that pass, as ones that the caller may be told of.
func explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	why := errAway
	if errors.Is(err, syscall.ENOSPC) {
		why = errDisk
	} else if _, local := errors.AsType[*fs.PathError](err); local {
		return err
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		if code := e.Code() & 0xff; code != sqlite3.SQLITE_FULL && code != sqlite3.SQLITE_IOERR {
			return err
		}
		why = errDisk
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch fmt.Sprintf("%.2s", e.Code) {
		case "22", "23", "42", "P0", "XX": // the data, a constraint, the query, a trigger or corruption
			return err
		case "53":
			if e.Code == "53100" {
				why = errDisk
			}
		}
	}
	return fmt.Errorf("%w (%w)", why, err)
}
