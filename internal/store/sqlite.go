package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"

	_ "modernc.org/sqlite" // the driver
)

const fileName = "berth.db"

// lockFolder makes a data folder if need be, and refuses one that a server has open.
func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "berth.lock"))
	switch ok, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !ok:
		return nil, fmt.Errorf("the data folder %s is already in use by another berth server", dir)
	}
	return lock, nil
}

func openFile(ctx context.Context, path string, durable bool) (_ *Store, err error) {
	// SQLite would make the file readable by all, and its journal copies the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	s, synchronous := &Store{prepared: map[string]*sql.Stmt{}}, "synchronous(FULL)"
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if !durable {
		synchronous = "synchronous(OFF)"
	}
	// SQLite allows one writer. A single connection queues writers in Go, fairly,
	// where the busy handler would have them sleep and retry.
	if s.writer, err = connect(path, 1, "immediate", synchronous, "journal_mode(WAL)"); err != nil {
		return nil, err
	}
	if err := migrate(ctx, goose.DialectSQLite3, s.writer); err != nil {
		return nil, err
	}
	for _, query := range frequentQueries {
		if s.prepared[query], err = s.writer.PrepareContext(ctx, query); err != nil { //nolint:sqlclosecheck // it closes with the database
			return nil, err
		}
	}
	s.reader, err = connect(path, 4, "deferred", "query_only(true)")
	return s, err
}

func connect(path string, connections int, lock string, pragmas ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"_pragma": append(pragmas, "busy_timeout(10000)"), "_txlock": {lock}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}
