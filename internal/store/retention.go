package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/timeline"
)

// How long history is kept. The ledger is kept for ever, since bills rest on it.
const (
	keepOperations = 30 * timeline.Day
	keepAudit      = 400 * timeline.Day
	keepUnsent     = 30 * timeline.Day
	// keepTombstones is in revisions. A server that is further behind loads the scope anew.
	keepTombstones = 10_000
)

// Sweep removes the history that is past its retention. now is the time that the rules see, and wall the real one.
func (s *Store) Sweep(ctx context.Context, now, wall timeline.Time) error {
	all, err := s.Scopes(ctx)
	if err != nil {
		return err
	}
	for _, scope := range all {
		if horizon := scope.Revision - keepTombstones; horizon > scope.Horizon {
			if _, err := s.change(ctx, `UPDATE scopes SET horizon = $1 WHERE name = $2 AND horizon < $1`, horizon, scope.Name); err != nil {
				return err
			}
			scope.Horizon = horizon
		}
		if err := s.sweep(ctx, records, `scope = $1 AND revision <= $2 AND doc IS NULL`, scope.Name, scope.Horizon); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.sweep(ctx, operations, `at < $1`, int64(now.Add(-keepOperations))),
		s.sweep(ctx, audit, `at < $1`, int64(now.Add(-keepAudit))),
		s.sweep(ctx, outbox, `created < $1 AND due = $2`, int64(wall.Add(-keepUnsent)), int64(timeline.Forever)),
	)
}

// sweep searches without a lock and deletes in small batches, so that no change waits long for it.
func (s *Store) sweep(ctx context.Context, t *table, condition string, args ...any) error {
	const batch = 200
	key := strings.Join(t.key, ", ")
	find := fmt.Sprintf(`SELECT %s FROM %s WHERE %s LIMIT %d`, key, t.name, condition, batch)
	remove := fmt.Sprintf(`DELETE FROM %s WHERE %s AND (%s) = %s`, t.name, condition, key, placeholders(len(args)+1, len(t.key)))
	for {
		keys, err := collect(ctx, s, func(rows *sql.Rows) ([]any, error) { return scanAll(rows, len(t.key)) }, find, args...)
		if len(keys) == 0 {
			return err
		}
		// Replicas that sweep at once take their locks in one order.
		slices.SortFunc(keys, func(a, b []any) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		err = s.Update(ctx, func(tx *Tx) error {
			for _, key := range keys {
				if _, err := tx.tx.ExecContext(ctx, remove, slices.Concat(args, key)...); err != nil {
					return explain(err)
				}
			}
			return nil
		})
		if err != nil || len(keys) < batch {
			return err
		}
	}
}
