package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pressly/goose/v3"
)

// ErrOccupied means that a restore or a move would replace an installation.
var ErrOccupied = errors.New("it already holds an installation; --force replaces that")

// OpenToRead opens a database that a server may be using. It neither creates nor migrates one.
func OpenToRead(ctx context.Context, at Place) (s *Store, err error) {
	dialect := goose.DialectPostgres
	if at.URL != "" {
		s = &Store{shared: true}
		_, err = s.connectPostgres(ctx, at.URL)
	} else if err = hasDatabase(at.Data); err == nil {
		s, dialect = new(Store), goose.DialectSQLite3
		s.reader, err = connect(filepath.Join(at.Data, fileName), 2, "deferred", "query_only(true)")
	}
	if err != nil {
		return nil, err
	}
	_, err = collect(ctx, s, scanOne[int], `SELECT count(*) FROM scopes`)
	current := false
	if err == nil {
		_, current, err = migrator(ctx, dialect, s.reader)
	}
	if err == nil && !current {
		err = errors.New("it has an older format; back it up with the version of berth that serves it")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read the database: %w", err), s.Close())
	}
	return s, nil
}

// Backup writes the database, as it is at one moment, to a new or empty SQLite file. It holds no writer up.
func (s *Store) Backup(ctx context.Context, path string) error {
	to, err := openFile(ctx, path, false)
	if err != nil {
		return explain(err)
	}
	return errors.Join(s.copyTo(ctx, to, false), to.closeWhole(ctx))
}

// closeWhole leaves everything in SQLite's main file. Closing alone would try to, but keep quiet about a full disk.
func (s *Store) closeWhole(ctx context.Context) error {
	_, err := s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return errors.Join(explain(err), s.Close())
}

// Restore puts a backup in a place, whole or not at all. The backup itself is only read.
func Restore(ctx context.Context, backup string, at Place, force bool) (err error) {
	var into *folder
	dir := ""
	if at.URL == "" {
		if into, err = lockFolder(at.Data); err != nil {
			return fmt.Errorf("%w; stop that first", err)
		}
		defer into.lock.Close()
		dir = at.Data
		if hasDatabase(dir) == nil && !force {
			return fmt.Errorf("%s: %w", dir, ErrOccupied)
		}
	}
	scratch, err := os.MkdirTemp(dir, "berth-restore-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	from, err := openCopy(ctx, backup, filepath.Join(scratch, fileName))
	if err != nil {
		return fmt.Errorf("%s: %w", backup, err)
	}
	if at.URL != "" {
		return errors.Join(from.moveTo(ctx, at.URL, force), from.Close())
	}
	if err := from.closeWhole(ctx); err != nil {
		return err
	}
	// The old database may be past opening, so it is replaced as a file. Its journal must not outlive it.
	if err := into.remove(fileName+"-wal", fileName+"-shm"); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(scratch, fileName), into.path(fileName)); err != nil {
		return err
	}
	return into.remove(newMark, damagedMark)
}

// openCopy copies a backup, checks it, and brings the copy to the latest format.
func openCopy(ctx context.Context, backup, path string) (*Store, error) {
	in, err := os.Open(backup)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer in.Close()
	if journal, err := os.Stat(backup + "-wal"); err == nil && journal.Size() > 0 {
		return nil, errors.New("it is a live database, whose latest changes are in another file; make a backup of it with 'berth backup'")
	}
	out, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Sync(), out.Close()); err != nil {
		return nil, err
	}
	s, err := openFile(ctx, path, true)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as a backup: %w", err)
	}
	damage, err := s.checkSQLite(ctx)
	all, _ := s.Scopes(ctx)
	switch {
	case err != nil || len(damage) > 0:
		err = fmt.Errorf("the backup is damaged: %w", cmp.Or(err, errors.New(strings.Join(damage, "; "))))
	case len(all) == 0:
		err = errors.New("it is not a backup of Berth")
	default:
		return s, nil
	}
	return nil, errors.Join(err, s.Close())
}

// Move copies the SQLite database in a data folder to PostgreSQL. It refuses while a server is using the folder, whose later changes would be lost.
func Move(ctx context.Context, at Place, force bool) error {
	if err := hasDatabase(at.Data); err != nil {
		return err
	}
	from, err := Open(ctx, Place{Data: at.Data}, true)
	if err != nil {
		return err
	}
	return errors.Join(from.moveTo(ctx, at.URL, force), from.Close())
}

func (s *Store) moveTo(ctx context.Context, url string, force bool) error {
	to, err := openPostgres(ctx, url)
	if err != nil {
		return err
	}
	return errors.Join(s.copyTo(ctx, to, force), to.Close())
}

// copyTo makes another database a copy of this one, in one transaction on each side.
func (s *Store) copyTo(ctx context.Context, target *Store, force bool) error {
	from, err := s.BeginRead(ctx)
	if err != nil {
		return err
	}
	defer from.Rollback()
	return target.Update(ctx, func(to *Tx) error {
		if target.shared {
			if err := to.exec(ctx, `LOCK TABLE scopes IN EXCLUSIVE MODE`); err != nil {
				return err
			}
		}
		old, err := to.Scopes(ctx)
		switch {
		case err != nil:
			return err
		case len(old) > 0 && !force:
			return fmt.Errorf("the database: %w", ErrOccupied)
		}
		if err := to.Wipe(ctx); err != nil {
			return err
		}
		for _, t := range everyTable {
			if err := from.copyTable(ctx, t, to); err != nil {
				return err
			}
		}
		// Replicas that are running find themselves behind the horizon, and load everything anew.
		for _, scope := range old {
			if err := to.exec(ctx, `UPDATE scopes SET revision = revision + $1, horizon = revision + $1 WHERE name = $2`, scope.Revision+1, scope.Name); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Tx) copyTable(ctx context.Context, table *table, to *Tx) error {
	var batch []any
	err := each(ctx, t, func(rows *sql.Rows) error {
		values, err := scanAll(rows, len(table.columns))
		batch = append(batch, values...)
		if err == nil && len(batch) == 256*len(values) {
			err, batch = to.insert(ctx, table, batch...), nil
		}
		return err
	}, `SELECT `+strings.Join(table.columns, ", ")+` FROM `+table.name)
	if err != nil {
		return err
	}
	return to.insert(ctx, table, batch...)
}
