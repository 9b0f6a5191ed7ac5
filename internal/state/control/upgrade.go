package control

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/core/zone/view"
	"github.com/berth/berth/internal/state/store"
)

// upgrade finishes what a migration began, in each zone that an earlier format stored.
func (c *Control) upgrade(ctx context.Context) error {
	zones, err := c.store.ScopesToUpgrade(ctx)
	if err != nil {
		return err
	}
	for _, name := range zones {
		w := &write{scopes: []string{name}}
		err := c.locked(ctx, w, func(ctx context.Context) error {
			if claimed, err := w.db.ClaimUpgrade(ctx, name); !claimed {
				return err
			}
			if err := w.upgradeZone(ctx, w.world.zone(name)); err != nil {
				return err
			}
			return c.commit(w)
		})
		if err != nil {
			return fmt.Errorf("upgrade zone %s: %w", name, err)
		}
	}
	return nil
}

// upgradeZone has the ledger follow this format's rules from now on or, if events are overdue, from just before the first.
// Earlier hours stay as they were billed.
func (w *write) upgradeZone(ctx context.Context, old *state.State) error {
	at := min(w.world.Global.Now(Wall()), old.NextDue().Add(-time.Millisecond))
	tx := zone.Begin(old, w.world.env(at, w.seed(old.Name)))
	zone.Upgrade(tx)
	z, changes := tx.Finish()
	w.world.zones[z.Name] = z
	if _, err := w.db.Write(ctx, store.Scope{Name: z.Name, Revision: w.world.revisions[z.Name], Now: z.Now}, changes); err != nil {
		return err
	}
	latest, err := w.db.LatestLedger(ctx, z.Name)
	if err != nil {
		return err
	}
	latest.Accounts = slices.DeleteFunc(latest.Accounts, func(a ledger.Account) bool { return a.Closed != timeline.Forever })
	restated := ledger.Restate(latest, view.OpeningLedger(z), z.Now)
	if err := w.db.PutLedger(ctx, restated); err != nil {
		return err
	}
	// Format 1 kept entries and no accounts, so one that opens here may have some to end.
	for _, a := range restated.Accounts {
		if err := w.db.CorrectAccount(ctx, a, nil); err != nil {
			return err
		}
	}
	found, err := w.world.imbalances(ctx, w.db, z)
	if err != nil {
		return err
	}
	return w.db.AcceptImbalances(ctx, found)
}
