package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/stdlib"
)

// ErrInjected is what a Fault fails with.
var ErrInjected = errors.New("injected")

// Fault fails one step of a store's work: a begin, a statement, the reading of a row, or a commit.
type Fault struct {
	// Countdown is the number of the step that fails. It stays above zero if the work has fewer.
	Countdown int
	// RollsBack has the database end the transaction by itself, as SQLite does on a full disk.
	RollsBack bool
	// UntilCommit spares the transactions after the first.
	UntilCommit bool
	// Struck is the step that failed.
	Struck string
}

// InjectFaults puts a Fault between the store and its real driver.
func (s *Store) InjectFaults(t *testing.T, at Place) *Fault {
	t.Helper()
	fault := new(Fault)
	inner, name := s.writer.Driver(), "file:"+at.Data+"/"+fileName+"?_pragma=synchronous(OFF)"
	if s.shared {
		inner, name = stdlib.GetDefaultDriver(), at.URL
	}
	for _, db := range []**sql.DB{&s.writer, &s.reader} {
		old := *db
		t.Cleanup(func() { _ = old.Close() })
		*db = sql.OpenDB(faultyConnector{inner, name, fault})
	}
	for query := range s.prepared {
		stmt, err := s.writer.PrepareContext(t.Context(), query) //nolint:sqlclosecheck // it closes with the database
		if err != nil {
			t.Fatal(err)
		}
		s.prepared[query] = stmt
	}
	return fault
}

// Dump returns every row of every table, sorted.
func (s *Store) Dump(t *testing.T) (lines []string) {
	t.Helper()
	for _, table := range everyTable {
		err := each(t.Context(), s, func(rows *sql.Rows) error {
			values, err := scanAll(rows, len(table.columns))
			lines = append(lines, fmt.Sprint(table.name, values))
			return err
		}, `SELECT * FROM `+table.name)
		if err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(lines)
	return lines
}

type faultyConnector struct {
	inner driver.Driver
	name  string
	fault *Fault
}

func (c faultyConnector) Driver() driver.Driver { return c.inner }

func (c faultyConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.inner.Open(c.name)
	return faultyConn{conn, c.fault}, err
}

// faultyConn hides the driver's shortcuts, so that every statement is prepared.
type faultyConn struct {
	driver.Conn
	fault *Fault
}

func (c faultyConn) step(what string) error {
	if c.fault.Countdown--; c.fault.Countdown != 0 {
		return nil
	}
	c.fault.Struck = what
	if conn, ok := c.Conn.(driver.ExecerContext); ok && c.fault.RollsBack {
		_, _ = conn.ExecContext(context.Background(), "ROLLBACK", nil) // there may be no transaction
	}
	return ErrInjected
}

func (c faultyConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if err := c.step("BEGIN"); err != nil {
		return nil, err
	}
	conn, _ := c.Conn.(driver.ConnBeginTx)
	tx, err := conn.BeginTx(ctx, options)
	return faultyTx{tx, c}, err
}

func (c faultyConn) Prepare(query string) (driver.Stmt, error) {
	conn, _ := c.Conn.(driver.ConnPrepareContext)
	stmt, err := conn.PrepareContext(context.Background(), query)
	return faultyStmt{stmt, c, query}, err
}

type faultyTx struct {
	driver.Tx
	conn faultyConn
}

func (t faultyTx) Commit() error {
	if err := t.conn.step("COMMIT"); err != nil {
		_ = t.Rollback() // the fault may have done so
		return err
	}
	if t.conn.fault.UntilCommit {
		t.conn.fault.Countdown = 0
	}
	return t.Tx.Commit()
}

type faultyStmt struct {
	driver.Stmt
	conn  faultyConn
	query string
}

func (s faultyStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	if err := s.conn.step(s.query); err != nil {
		return nil, err
	}
	stmt, _ := s.Stmt.(driver.StmtExecContext)
	return stmt.ExecContext(ctx, args)
}

func (s faultyStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	if err := s.conn.step(s.query); err != nil {
		return nil, err
	}
	stmt, _ := s.Stmt.(driver.StmtQueryContext)
	rows, err := stmt.QueryContext(ctx, args)
	return faultyRows{rows, s}, err
}

type faultyRows struct {
	driver.Rows
	stmt faultyStmt
}

func (r faultyRows) Next(values []driver.Value) error {
	if err := r.stmt.conn.step("a row of " + r.stmt.query); err != nil {
		return err
	}
	return r.Rows.Next(values)
}
