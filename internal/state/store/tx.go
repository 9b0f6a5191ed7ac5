package store

import (
	"context"
	"database/sql"
)

// Tx is a transaction. One that only reads sees a single moment.
//
// Its first error sticks: every later statement, and Commit, returns it and runs nothing. SQLite rolls a
// transaction back by itself on a full disk, and each statement after that would commit alone.
type Tx struct {
	store    *Store
	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
}

// Begin starts a transaction that writes.
func (s *Store) Begin(ctx context.Context) (*Tx, error) {
	// SQLite would go on acknowledging changes to a file that no later server opens.
	if err := s.folder.checkFile(); err != nil {
		return nil, err
	}
	// Under a stricter level, a writer that had waited for a scope's lock would be refused.
	return s.begin(ctx, s.writer, s.prepared, sql.TxOptions{Isolation: sql.LevelReadCommitted})
}

// BeginRead starts a transaction that only reads, and holds no writer up.
func (s *Store) BeginRead(ctx context.Context) (*Tx, error) {
	return s.begin(ctx, s.reader, nil, sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
}

func (s *Store) begin(ctx context.Context, db *sql.DB, prepared map[string]*sql.Stmt, options sql.TxOptions) (*Tx, error) {
	tx, err := db.BeginTx(ctx, &options)
	if err != nil {
		return nil, s.fail(explain(err))
	}
	t := &Tx{store: s, tx: tx, prepared: prepared}
	if s.pooled {
		if err := t.exec(ctx, transactionSettings); err != nil {
			t.Rollback()
			return nil, err
		}
	}
	return t, nil
}

// fail keeps the transaction's first error, and returns that. It takes nil too.
func (t *Tx) fail(err error) error {
	if t.err == nil {
		t.err = t.store.fail(err)
	}
	return t.err
}

// Commit makes the transaction durable, unless any part of it has failed.
func (t *Tx) Commit() error {
	if t.err != nil {
		t.Rollback()
		return t.err
	}
	return t.fail(explain(t.tx.Commit()))
}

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
