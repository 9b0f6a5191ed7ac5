// Package store owns the database: all SQL, and the migrations.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database.
type Store struct {
	// SQLite allows one writer. A single connection queues writers in Go, fairly,
	// where the busy handler would have them sleep and retry.
	writer, reader *sql.DB
	lock           *flock.Flock
	hot            hotStatements
}

// hotStatements are those that every change runs.
type hotStatements struct {
	raise, setNow, putRecord, putOperation, putAudit, putLevel *sql.Stmt
}

// Open opens the database in a data folder, creating and migrating it as needed. It
// refuses a folder that another server has open. Without durable, a commit does not
// wait for the disk, which suits only state that is thrown away.
func Open(ctx context.Context, dir string, durable bool) (_ *Store, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	s := &Store{lock: flock.New(filepath.Join(dir, "berth.lock"))}
	switch ok, err := s.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !ok:
		return nil, fmt.Errorf("the data folder %s is already in use by another berth server", dir)
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open the database in %s: %w", dir, err), s.Close())
		}
	}()
	path, err := filepath.Abs(filepath.Join(dir, "berth.db"))
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by all, and its journal copies the file's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	synchronous := "synchronous(FULL)"
	if !durable {
		synchronous = "synchronous(OFF)"
	}
	if s.writer, err = connect(path, 1, "immediate", synchronous, "journal_mode(WAL)"); err != nil {
		return nil, err
	}
	if err := s.migrate(ctx); err != nil {
		return nil, err
	}
	if s.reader, err = connect(path, 4, "deferred", "query_only(true)"); err != nil {
		return nil, err
	}
	return s, s.prepare(ctx)
}

func connect(path string, connections int, lock string, pragmas ...string) (*sql.DB, error) {
	query := url.Values{"_pragma": append(pragmas, "busy_timeout(10000)"), "_txlock": {lock}}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err == nil {
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
	}
	return db, err
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, s.writer, files)
	if err != nil {
		return err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > latest {
		return fmt.Errorf("it has format %d, from a newer version of berth; this one reads up to format %d", current, latest)
	}
	_, err = provider.Up(ctx)
	return err
}

func (s *Store) prepare(ctx context.Context) (err error) {
	for stmt, query := range map[**sql.Stmt]string{
		&s.hot.raise:        `INSERT INTO scopes (name, revision, now) VALUES ($1, 1, 0) ON CONFLICT (name) DO UPDATE SET revision = scopes.revision + 1 RETURNING revision, now, horizon`,
		&s.hot.setNow:       `UPDATE scopes SET now = $1 WHERE name = $2`,
		&s.hot.putRecord:    `INSERT INTO records (scope, kind, key, revision, doc) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (scope, kind, key) DO UPDATE SET revision = excluded.revision, doc = excluded.doc`,
		&s.hot.putOperation: `INSERT INTO operations (project, scope, name, id, at, request_key, doc) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		&s.hot.putLevel:     `INSERT INTO levels (reservation, at, reserved, assured, used) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (reservation, at) DO UPDATE SET reserved = excluded.reserved, assured = excluded.assured, used = excluded.used`,
		&s.hot.putAudit:     `INSERT INTO audit (id, at, actor, method, project, target, refusal, changes) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
	} {
		if *stmt, err = s.writer.PrepareContext(ctx, query); err != nil { //nolint:sqlclosecheck // it closes with the database
			return err
		}
	}
	return nil
}

// Close closes the database, and lets another server open the folder.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	return errors.Join(append(errs, s.lock.Unlock())...)
}

// Tx is a transaction. One that only reads sees a single moment.
type Tx struct {
	tx  *sql.Tx
	hot *hotStatements
}

// Begin starts a transaction that writes.
func (s *Store) Begin(ctx context.Context) (*Tx, error) {
	tx, err := s.writer.BeginTx(ctx, nil)
	return &Tx{tx, &s.hot}, err
}

// BeginRead starts a transaction that only reads, and holds no writer up.
func (s *Store) BeginRead(ctx context.Context) (*Tx, error) {
	tx, err := s.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	return &Tx{tx: tx}, err
}

// Commit makes the transaction durable.
func (t *Tx) Commit() error { return t.tx.Commit() }

// Rollback drops the transaction. After Commit it does nothing.
func (t *Tx) Rollback() { _ = t.tx.Rollback() }

func (t *Tx) exec(ctx context.Context, stmt *sql.Stmt, args ...any) error {
	_, err := t.tx.StmtContext(ctx, stmt).ExecContext(ctx, args...) //nolint:sqlclosecheck // it closes with the transaction
	return err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// collect runs a query, and reads each row with scan.
func collect[T any](ctx context.Context, db querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

func orNull(s string) sql.NullString { return sql.NullString{String: s, Valid: s != ""} }
