package control

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/internal/base/timeline"
	"github.com/berth/berth/internal/core/ledger"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/store"
)

// Repair is an account that disagreed with the records, and what was done about it. If Accepted is set,
// it is instead a project's month that does not add up even so, and of the account only the zone and project are set.
type Repair struct {
	Problem string
	audit.Correction
	Accepted bool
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
	w := &write{scopes: slices.Sorted(maps.Keys(stored.ledgerProblems))}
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
		made, err := w.repairZone(ctx, w.world.zone(name))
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

func (w *write) repairZone(ctx context.Context, z *state.State) (repairs []Repair, err error) {
	latest, err := w.db.LatestLedger(ctx, z.Name)
	if err != nil {
		return nil, err
	}
	for _, d := range audit.CheckLedger(z, latest) {
		history, errHistory := w.db.AccountHistory(ctx, d.Account.ID)
		lastOperation, errOperation := w.db.LastOperationOn(ctx, d.Account.Project, d.Account.ID)
		if err := cmp.Or(errHistory, errOperation); err != nil {
			return nil, err
		}
		c := d.Correct(history, lastOperation)
		if err := w.db.CorrectAccount(ctx, c.Account, c.Entries); err != nil {
			return nil, err
		}
		repairs = append(repairs, Repair{Problem: d.Problem, Correction: c})
	}
	imbalances, err := w.world.imbalances(ctx, w.db, z)
	if err != nil {
		return nil, err
	}
	for _, i := range imbalances {
		unchanged := audit.Correction{Account: ledger.Account{Zone: i.Zone, Project: i.Project}, From: z.Now}
		repairs = append(repairs, Repair{Problem: i.Problem(), Correction: unchanged, Accepted: true})
	}
	return repairs, w.db.AcceptImbalances(ctx, imbalances)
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
		change := store.AuditChange{Scope: r.Account.Zone, Kind: "account", Key: strconv.FormatUint(r.Account.ID, 10), After: doc}
		if r.Accepted {
			change.Kind, change.Key = "imbalance", r.Account.Project
		}
		diff.Changes = append(diff.Changes, change)
	}
	return diff, nil
}
