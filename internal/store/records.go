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
}

// Scopes returns every scope that has been written to.
func (t *Tx) Scopes(ctx context.Context) ([]Scope, error) {
	return collect(ctx, t.tx, func(rows *sql.Rows) (s Scope, err error) {
		err = rows.Scan(&s.Name, &s.Revision, &s.Now)
		return s, err
	}, `SELECT name, revision, now FROM scopes ORDER BY name`)
}

// Raise takes a scope's lock, and returns it at the revision that this transaction will write.
func (t *Tx) Raise(ctx context.Context, name string) (Scope, error) {
	s := Scope{Name: name}
	err := t.tx.StmtContext(ctx, t.hot.raise).QueryRowContext(ctx, name).Scan(&s.Revision, &s.Now) //nolint:sqlclosecheck // it closes with the transaction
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
