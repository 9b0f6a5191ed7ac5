// Package store owns the database: all SQL, and the migrations. The same queries run on SQLite and PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Place says where a database is: in PostgreSQL if there is a URL, and otherwise in the data folder.
type Place struct{ Data, URL string }

// Store is an open database.
type Store struct {
	// Reads have connections of their own, so that writers who wait for a lock hold none of them up.
	writer, reader *sql.DB
	// prepared holds SQLite's frequent statements. PostgreSQL's driver keeps its own.
	prepared map[string]*sql.Stmt
	shared   bool
	lock     *flock.Flock
}

// Open opens a database, creating and migrating it as needed. Without durable, SQLite does
// not wait for the disk, which suits only state that is thrown away.
func Open(ctx context.Context, at Place, durable bool) (*Store, error) {
	if at.URL != "" {
		return openPostgres(ctx, at.URL)
	}
	lock, err := lockFolder(at.Data)
	if err != nil {
		return nil, err
	}
	s, err := openFile(ctx, filepath.Join(at.Data, fileName), durable)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database in %s: %w", at.Data, err), lock.Unlock())
	}
	s.lock = lock
	return s, nil
}

// Shared reports whether other servers may write to the database.
func (s *Store) Shared() bool { return s.shared }

// migrator returns what brings the database to the latest format, and whether it is there already.
func migrator(ctx context.Context, dialect goose.Dialect, db *sql.DB) (_ *goose.Provider, current bool, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, false, err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return nil, false, err
	}
	format, latest, err := provider.GetVersions(ctx)
	if err == nil && format > latest {
		err = fmt.Errorf("it has format %d, from a newer version of berth; this one reads up to format %d", format, latest)
	}
	return provider, format == latest, err
}

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	provider, current, err := migrator(ctx, dialect, db)
	if err == nil && !current {
		_, err = provider.Up(ctx)
	}
	return err
}

// Close closes the database, and lets another server open the folder.
func (s *Store) Close() error {
	var errs []error
	for _, db := range []*sql.DB{s.reader, s.writer} {
		if db != nil {
			errs = append(errs, db.Close())
		}
	}
	if s.lock != nil {
		errs = append(errs, s.lock.Unlock())
	}
	return errors.Join(errs...)
}

// Tx is a transaction. One that only reads sees a single moment.
type Tx struct {
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	shared   bool
}

// Begin starts a transaction that writes.
func (s *Store) Begin(ctx context.Context) (*Tx, error) {
	// Under a stricter level, a writer that had waited for a scope's lock would be refused.
	tx, err := s.writer.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	return &Tx{tx, s.prepared, s.shared}, explain(err)
}

// BeginRead starts a transaction that only reads, and holds no writer up.
func (s *Store) BeginRead(ctx context.Context) (*Tx, error) {
	tx, err := s.reader.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	return &Tx{tx: tx, shared: s.shared}, explain(err)
}

// Commit makes the transaction durable.
func (t *Tx) Commit() error { return explain(t.tx.Commit()) }

// Rollback drops the transaction. After Commit it does nothing.
func (t *Tx) Rollback() { _ = t.tx.Rollback() }

// Update commits what change does, unless that fails.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	tx, err := s.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}
