package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/berth/berth/internal/zone"
)

// PutLevels stores reservations' counts. Of several at one instant, the last stands.
func (t *Tx) PutLevels(ctx context.Context, levels []zone.Level) error {
	for _, l := range levels {
		if err := t.exec(ctx, t.hot.putLevel, int64(l.Reservation), int64(l.At), l.Reserved, l.Assured, l.Used); err != nil {
			return err
		}
	}
	return nil
}

// Levels returns up to limit of a reservation's latest counts, oldest first.
func (s *Store) Levels(ctx context.Context, reservation uint64, limit int) ([]zone.Level, error) {
	levels, err := collect(ctx, s.reader, func(rows *sql.Rows) (l zone.Level, err error) {
		err = rows.Scan(&l.Reservation, &l.At, &l.Reserved, &l.Assured, &l.Used)
		return l, err
	}, `SELECT reservation, at, reserved, assured, used FROM levels WHERE reservation = $1 ORDER BY at DESC LIMIT $2`, int64(reservation), limit)
	slices.Reverse(levels)
	return levels, err
}
