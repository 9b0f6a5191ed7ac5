package control

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/zone"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/state/store"
)

// Repair is an account that disagreed with the records, and what was done about it.
type Repair struct {
	Problem string
	audit.Correction
}

// RepairLedger makes every account agree with the records, in one transaction. It changes no record.
func (a *Access) RepairLedger(ctx context.Context) (repairs []Repair, err error) {
	c := a.control
	if err := c.store.Health(); err != nil {
		return nil, err
	}
	// The entries of an event that is overdue would otherwise be taken for false ones.
	if err := c.RunDue(ctx); err != nil {
		return nil, err
	}
	stored, err := c.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	w := &write{scopes: slices.Sorted(maps.Keys(stored.discrepancies()))}
	if len(w.scopes) == 0 {
		return nil, nil
	}
	err = c.locked(ctx, w, func(ctx context.Context) (err error) {
		repairs, err = a.repair(ctx, w)
		return err
	})
	return repairs, err
}

func (a *Access) repair(ctx context.Context, w *write) (repairs []Repair, err error) {
	for _, name := range w.scopes {
		made, err := repairZone(ctx, w.db, w.world.zone(name))
		if err != nil {
			return nil, err
		}
		repairs = append(repairs, made...)
	}
	if a.DryRun || len(repairs) == 0 {
		return repairs, nil
	}
	event := a.event(a.Now)
	if event.Diff, err = repairDiff(repairs); err != nil {
		return nil, err
	}
	if err := w.db.PutAudit(ctx, event); err != nil {
		return nil, err
	}
	return repairs, a.control.commit(w)
}

func repairZone(ctx context.Context, db *store.Tx, z *zone.State) (repairs []Repair, err error) {
	latest, err := db.LatestLedger(ctx, z.Name)
	if err != nil {
		return nil, err
	}
	for _, d := range audit.CheckLedger(z, latest) {
		history, err := db.AccountHistory(ctx, d.Account)
		var lastOperation timeline.Time
		if err == nil && len(history.Accounts) > 0 {
			lastOperation, err = db.LastOperationOn(ctx, history.Accounts[0].Project, d.Account)
		}
		if err != nil {
			return nil, err
		}
		repair := Repair{d.Problem, d.Correct(history, lastOperation)}
		if err := db.PutLedger(ctx, repair.Entries); err != nil {
			return nil, err
		}
		repairs = append(repairs, repair)
	}
	return repairs, nil
}

// repairDiff leaves no account out, since each one changes a bill.
func repairDiff(repairs []Repair) (diff store.Diff, err error) {
	type outcome struct {
		Problem string        `json:"problem"`
		Open    bool          `json:"open"`
		From    timeline.Time `json:"correctedFrom"`
	}
	for _, r := range repairs {
		doc, err := json.Marshal(outcome{r.Problem, r.Account.Closed == timeline.Forever, r.From})
		if err != nil {
			return diff, err
		}
		key := strconv.FormatUint(r.Account.ID, 10)
		diff.Changes = append(diff.Changes, store.AuditChange{Scope: r.Account.Zone, Kind: "account", Key: key, After: doc})
	}
	return diff, nil
}
