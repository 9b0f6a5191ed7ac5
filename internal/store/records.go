package store

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/berth/berth/internal/record"
	"github.com/berth/berth/internal/timeline"
)

// Scope is where one scope has got to.
type Scope struct {
	Name     string
	Revision int64
	Now      timeline.Time
	// Horizon is the oldest revision from which ChangesSince tells all that has happened.
	Horizon int64
}

// Scopes returns every scope that has been written to.
func (t *Tx) Scopes(ctx context.Context) ([]Scope, error) {
	return collect(ctx, t.tx, func(rows *sql.Rows) (s Scope, err error) {
		err = rows.Scan(&s.Name, &s.Revision, &s.Now, &s.Horizon)
		return s, err
	}, `SELECT name, revision, now, horizon FROM scopes ORDER BY name`)
}

// Raise takes a scope's lock, and returns it at the revision that this transaction will write.
func (t *Tx) Raise(ctx context.Context, name string) (Scope, error) {
	s := Scope{Name: name}
	err := t.tx.StmtContext(ctx, t.hot.raise).QueryRowContext(ctx, name).Scan(&s.Revision, &s.Now, &s.Horizon) //nolint:sqlclosecheck // it closes with the transaction
	return s, err
}

// ChangesSince returns what a scope's records became after a revision. kinds holds an
// empty record of each kind that the scope stores.
func (t *Tx) ChangesSince(ctx context.Context, scope string, revision int64, kinds []record.Record) ([]record.Change, error) {
	query := `SELECT kind, key, doc FROM records WHERE scope = $1 AND revision > $2`
	if revision == 0 {
		query += ` AND doc IS NOT NULL`
	}
	return collect(ctx, t.tx, func(rows *sql.Rows) (record.Change, error) {
		var kind, key string
		var doc sql.RawBytes
		if err := rows.Scan(&kind, &key, &doc); err != nil {
			return record.Change{}, err
		}
		return record.Decode(kinds, kind, key, doc)
	}, query, scope, revision)
}

// Write stores changes at the scope's revision, and the scope's time.
func (t *Tx) Write(ctx context.Context, scope Scope, changes []record.Change) error {
	for _, c := range changes {
		var doc []byte
		if c.New != nil {
			var err error
			if doc, err = json.Marshal(c.New); err != nil {
				return err
			}
		}
		if err := t.exec(ctx, t.hot.putRecord, scope.Name, c.Kind, c.Key, scope.Revision, orNull(string(doc))); err != nil {
			return err
		}
	}
	return t.exec(ctx, t.hot.setNow, int64(scope.Now), scope.Name)
}

// Wipe removes everything but the scopes' revisions, which must have been raised.
func (t *Tx) Wipe(ctx context.Context) error {
	for _, table := range []string{"records", "operations", "audit", "levels"} {
		if _, err := t.tx.ExecContext(ctx, `DELETE FROM `+table); err != nil {
			return err
		}
	}
	_, err := t.tx.ExecContext(ctx, `UPDATE scopes SET horizon = revision, now = 0`)
	return err
}
