package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/base/record"
	"github.com/berth/berth/internal/core/zone/audit"
	"github.com/berth/berth/internal/core/zone/state"
	"github.com/berth/berth/internal/state/store"
)

// snapshot is the database at one moment.
type snapshot struct {
	*World
	// ledgerProblems holds a sentence for each way in which a zone's ledger is wrong, for the zones that have any.
	ledgerProblems map[string][]string
}

func (c *Control) snapshot(ctx context.Context) (*snapshot, error) {
	tx, err := c.store.BeginRead(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	s := &snapshot{ledgerProblems: map[string][]string{}}
	if s.World, _, err = readWorld(ctx, tx, emptyWorld(&c.cfg)); err != nil {
		return nil, err
	}
	for name, z := range s.zones {
		problems, err := s.checkLedger(ctx, tx, z)
		if err != nil {
			return nil, err
		}
		if problems != nil {
			s.ledgerProblems[name] = problems
		}
	}
	return s, nil
}

// checkLedger leaves out the sums of a project that has a wrong account, since that is their cause.
func (w *World) checkLedger(ctx context.Context, db *store.Tx, z *state.State) (problems []string, err error) {
	latest, err := db.LatestLedger(ctx, z.Name)
	if err != nil {
		return nil, err
	}
	hasWrongAccount := map[string]bool{}
	for _, d := range audit.CheckLedger(z, latest) {
		problems = append(problems, d.Problem+"; 'berth check --repair' puts that right")
		hasWrongAccount[d.Account.Project] = true
	}
	imbalances, err := w.imbalances(ctx, db, z)
	for _, i := range imbalances {
		if !hasWrongAccount[i.Project] {
			problems = append(problems, i.Problem()+"; 'berth check --repair' accepts that, and changes no bill")
		}
	}
	return problems, err
}

// Check audits the database's own integrity, the guarantees in it and in memory, that the two agree, the ledger,
// and the references between scopes. It returns a sentence for each breach, and holds up no writer.
func (a *Access) Check(ctx context.Context) ([]string, error) {
	// Nothing that is read from a damaged database can be trusted.
	if damage, err := a.control.store.CheckIntegrity(ctx); len(damage) > 0 || err != nil {
		return damage, err
	}
	live := a.control.world.Load()
	stored, err := a.control.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	breaches := stored.Global.CheckReferences(slices.Collect(maps.Values(stored.zones)))
	for _, problems := range stored.ledgerProblems {
		breaches = append(breaches, problems...)
	}
	if err := a.control.store.Health(); err != nil {
		breaches = append(breaches, "database: it has reported corruption since this server started")
	}
	for _, name := range slices.Sorted(maps.Keys(stored.revisions)) {
		// A scope that was written meanwhile is still audited on both sides, but not compared.
		same := live.revisions[name] == stored.revisions[name]
		if name == globalScope {
			if same {
				breaches = append(breaches, compare(name, live.Global.Records(), stored.Global.Records())...)
			}
			continue
		}
		breaches = slices.Concat(breaches, audit.Check(live.zone(name)), audit.Check(stored.zone(name)))
		if same {
			breaches = append(breaches, compare(name, live.zone(name).Records(), stored.zone(name).Records())...)
		}
	}
	slices.Sort(breaches)
	return slices.Compact(breaches), nil
}

// Health fails if the database is known to be damaged.
func (c *Control) Health() error { return c.store.Health() }

// compare reports the first difference between two sequences of records.
func compare(scope string, live, stored iter.Seq[record.Record]) []string {
	differs := func(r record.Record) []string {
		kind, key := r.Identity()
		return []string{fmt.Sprintf("scope %s: memory and the database differ at %s %q", scope, kind, key)}
	}
	rest := slices.Collect(stored)
	for r := range live {
		if len(rest) == 0 {
			return differs(r)
		}
		a, errA := json.Marshal(r)
		b, errB := json.Marshal(rest[0])
		if errA != nil || errB != nil || !bytes.Equal(a, b) {
			return differs(r)
		}
		rest = rest[1:]
	}
	if len(rest) > 0 {
		return differs(rest[0])
	}
	return nil
}
