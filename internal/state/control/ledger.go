package control

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/core/usage"
	"github.com/berth/berth/internal/core/zone/model"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/state/store"
)

// openLedger opens accounts for what runs in a zone that was stored before there was a ledger.
func (c *Control) openLedger(ctx context.Context) error {
	for name := range c.world.Load().zones {
		if has, err := c.store.HasAccounts(ctx, name); err != nil {
			return err
		} else if has {
			continue
		}
		w := &write{scopes: []string{name}}
		err := c.locked(ctx, w, func(ctx context.Context) error {
			ledger := view.OpeningLedger(w.world.zone(name))
			if len(ledger.Accounts) == 0 {
				return nil
			}
			if err := w.db.PutLedger(ctx, ledger); err != nil {
				return err
			}
			return c.commit(w)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Levels returns up to limit of a reservation's latest counts, oldest first.
func (a *Access) Levels(ctx context.Context, r *model.Reservation, limit int) ([]view.Level, error) {
	return a.control.store.Levels(ctx, r.ID, limit)
}

// Usage adds up the ledger until now, broken down by some of usage.Keys.
func (a *Access) Usage(ctx context.Context, q store.LedgerQuery, by []string) ([]*usage.Row, error) {
	q.Window.End = min(q.Window.End, a.Now)
	q.ByHost, q.ByUser = slices.Contains(by, "host"), slices.Contains(by, "user")
	report, err := usage.New(q.Window, by, func(zone string, pool model.PoolID) model.Prices {
		return a.World.zone(zone).Settings(pool).Prices
	})
	if err != nil {
		return nil, err
	}
	if err := a.control.store.Ledger(ctx, q, report.Add); err != nil {
		return nil, err
	}
	if err := a.control.store.Loans(ctx, q, report.AddLoan); err != nil {
		return nil, err
	}
	return report.Rows(), nil
}
