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
	"github.com/berth/berth/internal/core/zone/view"
)

// snapshot is the database at one moment.
type snapshot struct {
	*World
	// ledgers holds the latest entries, by zone.
	ledgers map[string]view.Ledger
}

func (c *Control) snapshot(ctx context.Context) (*snapshot, error) {
	tx, err := c.store.BeginRead(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	s := &snapshot{ledgers: map[string]view.Ledger{}}
	if s.World, _, err = readWorld(ctx, tx, emptyWorld(&c.cfg)); err != nil {
		return nil, err
	}
	for name := range s.zones {
		if s.ledgers[name], err = tx.LatestLedger(ctx, name); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// discrepancies returns the accounts that disagree with the records, for each zone that has any.
func (s *snapshot) discrepancies() map[string][]audit.Discrepancy {
	all := map[string][]audit.Discrepancy{}
	for name, z := range s.zones {
		if found := audit.CheckLedger(z, s.ledgers[name]); len(found) > 0 {
			all[name] = found
		}
	}
	return all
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
	for _, found := range stored.discrepancies() {
		for _, d := range found {
			breaches = append(breaches, d.Problem+"; 'berth check --repair' puts that right")
		}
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
