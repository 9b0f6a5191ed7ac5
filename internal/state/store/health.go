package store

import (
	"context"
	"errors"
	"strings"
)

// fail notes what an explained error says of the whole database, and returns it. It takes nil too.
func (s *Store) fail(err error) error {
	switch {
	case errors.Is(err, errDamaged):
		if known := s.damaged.Swap(true); !known && s.folder != nil {
			_ = s.folder.mark(damagedMark) // without it, only the next server is none the wiser
		}
	case errors.Is(err, errReadOnly):
		s.generation.Add(1)
	}
	return err
}

// Health fails if the database is known to be damaged. It runs no query.
func (s *Store) Health() error {
	if err := s.folder.checkFile(); err != nil {
		return err
	}
	if s.damaged.Load() {
		return errDamaged
	}
	return nil
}

// CheckIntegrity reads the whole database, and returns a sentence for each sign of damage.
// Health goes by its verdict from then on.
func (s *Store) CheckIntegrity(ctx context.Context) (damage []string, err error) {
	if err := s.folder.checkFile(); errors.Is(err, errFileGone) {
		return []string{"database: " + err.Error()}, nil
	}
	check := s.checkSQLite
	if s.shared {
		check = s.checkPostgres
	}
	switch damage, err = check(ctx); {
	case errors.Is(err, errDamaged):
		damage = append(damage, err.Error())
	case err != nil:
		return nil, err
	}
	for i, sign := range damage {
		damage[i] = "database: " + strings.Join(strings.Fields(sign), " ")
		_ = s.fail(errDamaged)
	}
	// On PostgreSQL the check cannot see into indexes, so passing it clears nothing.
	if len(damage) == 0 && s.folder != nil {
		s.damaged.Store(false)
		return nil, s.folder.remove(damagedMark)
	}
	return damage, nil
}

func (s *Store) checkSQLite(ctx context.Context) ([]string, error) {
	tx, err := s.BeginRead(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	// Cached pages would hide what has happened to the file.
	if err := tx.exec(ctx, `PRAGMA shrink_memory`); err != nil {
		return nil, err
	}
	verdict, err := collect(ctx, tx, scanOne[string], `PRAGMA integrity_check(10)`)
	if len(verdict) == 1 && verdict[0] == "ok" {
		return nil, nil
	}
	return verdict, err
}

// checkPostgres does what needs no extension and no superuser. Reading every value has the server
// verify each table page that it loads, and each long value's chunks.
func (s *Store) checkPostgres(ctx context.Context) ([]string, error) {
	for _, t := range everyTable {
		if _, err := collect(ctx, s, scanOne[any], `SELECT max(octet_length(whole::text)) FROM `+t.name+` whole`); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
