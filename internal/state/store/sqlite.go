package store

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"

	_ "modernc.org/sqlite" // the driver
)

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
	// A change writes about twenty pages, mostly the same ones, so a longer journal (32 MB) has far fewer to copy back.
	if s.writer, err = connect(path, 1, "immediate", synchronous, "journal_mode(WAL)", "wal_autocheckpoint(8000)", "cache_size(-6000)"); err != nil {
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
	// With mode=rw, a connection that is made after the file has gone fails, rather than make an empty one.
	query := url.Values{"_pragma": append(pragmas, "busy_timeout(10000)"), "_txlock": {lock}, "mode": {"rw"}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}
