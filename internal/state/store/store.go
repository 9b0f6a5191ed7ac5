// Package store owns the database: all SQL, and the migrations. The same queries run on SQLite and PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"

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
	folder   *folder

	// shared means PostgreSQL, and pooled that it is behind a pooler. needsPrimary refuses a read-only server.
	shared, pooled, needsPrimary bool
	// generation rises when a server turns out to be read-only. No connection from before is used again.
	generation atomic.Int64
	damaged    atomic.Bool
}

// Open opens a database, creating and migrating it as needed. Without durable, SQLite does
// not wait for the disk, which suits only state that is thrown away.
func Open(ctx context.Context, at Place, durable bool) (*Store, error) {
	if at.URL != "" {
		return openPostgres(ctx, at.URL)
	}
	f, err := lockFolder(at.Data)
	if err != nil {
		return nil, err
	}
	// SQLite would delete a journal that has lost its database, so this comes before opening.
	if !f.has(newMark) && hasDatabase(f.dir) != nil {
		return nil, errors.Join(f.lost(), f.lock.Unlock())
	}
	s, err := openFile(ctx, f.path(fileName), durable)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database in %s: %w", at.Data, err), f.lock.Unlock())
	}
	s.folder = f
	installed, err := s.inspectFolder(ctx)
	switch {
	case err != nil:
		return nil, errors.Join(fmt.Errorf("read the database in %s: %w", at.Data, err), s.Close())
	case !installed && !f.has(newMark):
		err := s.Close() // this removes the journal, which the refusal would otherwise list
		return nil, errors.Join(f.lost(), err)
	}
	return s, nil
}

// inspectFolder notes which file is open, looks again at one that was found damaged, and reports whether it holds anything.
func (s *Store) inspectFolder(ctx context.Context) (installed bool, err error) {
	if s.folder.file, err = os.Stat(s.folder.path(fileName)); err != nil {
		return false, err
	}
	if s.folder.has(damagedMark) {
		if _, err := s.CheckIntegrity(ctx); err != nil {
			return false, err
		}
	}
	all, err := s.Scopes(ctx)
	return len(all) > 0, err
}

// Shared reports whether other servers may write to the database.
func (s *Store) Shared() bool { return s.shared }

// migrator returns what brings the database to the latest format, and whether it is there already.
func migrator(ctx context.Context, dialect goose.Dialect, db *sql.DB) (_ *goose.Provider, current bool, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, false, err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithExcludeNames([]string{format4Script}),
		goose.WithGoMigrations(goose.NewGoMigration(4, &goose.GoFunc{RunTx: migrateTo4}, nil)))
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
	if s.folder != nil {
		errs = append(errs, s.folder.lock.Unlock())
	}
	return errors.Join(errs...)
}
