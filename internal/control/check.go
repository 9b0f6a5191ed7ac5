package control

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/berth/berth/internal/record"
)

// Check audits the guarantees in memory and in the database, and that the two agree.
// It returns a sentence for each breach, and holds up no writer.
func (a *Access) Check(ctx context.Context) ([]string, error) {
	live := a.control.world.Load()
	stored, _, err := a.control.read(ctx, emptyWorld(live.cfg))
	if err != nil {
		return nil, err
	}
	var breaches []string
	for _, name := range slices.Sorted(maps.Keys(stored.revisions)) {
		// A scope that was written meanwhile is still audited on both sides, but not compared.
		same := live.revisions[name] == stored.revisions[name]
		if name == globalScope {
			if same {
				breaches = append(breaches, compare(name, live.Global.Records(), stored.Global.Records())...)
			}
			continue
		}
		breaches = slices.Concat(breaches, live.zone(name).Check(), stored.zone(name).Check())
		if same {
			breaches = append(breaches, compare(name, live.zone(name).Records(), stored.zone(name).Records())...)
		}
	}
	slices.Sort(breaches)
	return slices.Compact(breaches), nil
}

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
